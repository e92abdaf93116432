// What differed between the two sides besides their figures.
#pragma once

#include "diagnose/compare/match.h"
#include "model/comparison.h"

void list_differences(struct comparison *comparison, const struct result_files sides[SIDES],
                      const struct matches *matches);
