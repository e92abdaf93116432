// Where more workers stopped helping, in ingests that differ in nothing else.
#pragma once

#include "model/result.h"

struct knee_series {
    const struct measurement **items; // fewest workers first
    size_t count;
};

// The finished totals that differ from this one only in their workers, with itself. Free `items`.
struct knee_series knee_series_of(const struct result *result, const struct measurement *total);

// Gives the fastest of each series its `knee`.
void diagnose_knees(struct result *result);
