// The size of one change, its interval, and what it amounts to.
#pragma once

#include "diagnose/compare/match.h"
#include "model/comparison.h"

double figure_of(const struct measurement *measurement, enum metric metric, enum quantity quantity);

struct judging {
    const struct result_files *sides;
    double tolerance;
    size_t figures;  // judged together: the more, the wider each one's interval
    double slowdown; // of the same CPUs from old to new, as a logarithm; 0 if it is not known
};

double cpu_slowdown(const struct result_files sides[SIDES]);

// Fills in the figures and the outcome of a change whose metric and quantity are set.
void judge_change(struct change *change, const struct match *match, const struct judging *judging);
