// What changed between two sets of results, and whether that is more than noise.
#pragma once

#include "model/result_files.h"

#define DEFAULT_TOLERANCE 0.05

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDES,
};

// Fills result->comparison and adds the findings.
void compare_sides(const struct result_files sides[SIDES], double tolerance, struct result *result);
