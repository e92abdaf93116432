// How a report introduces a result. Each text is the caller's to free.
#pragma once

#include "model/result.h"

// "Survey of vm-3"
char *title_of(const struct result *result);

// "2025-03-01 14:02 UTC · took 58 s · ioceil 1.0.0"
char *byline_of(const struct result *result);
