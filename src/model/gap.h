// A run against each of its ceilings.
#pragma once

#include "model/shape.h"

struct gap {
    double floor_seconds;
};

extern const struct shape gap_shape;
