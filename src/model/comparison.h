// Two results side by side.
#pragma once

#include "model/shape.h"

struct comparison {
    double tolerance;
};

extern const struct shape comparison_shape;
