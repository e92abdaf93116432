// The size of one change, its interval, and what it amounts to.
#pragma once

#include "diagnose/compare/match.h"
#include "model/comparison.h"

double figure_of(const struct measurement *measurement, enum metric metric, enum quantity quantity);

// Fills in the figures and the outcome of a change whose metric and quantity are set. The more
// `figures` are judged together, the wider each one's interval.
void judge_change(struct change *change, const struct match *match,
                  const struct result_files sides[SIDES], double tolerance, size_t figures);
