// The hosts of a run on several machines.
#pragma once

#include "model/shape.h"

struct cluster {
    double start_skew_seconds;
};

extern const struct shape cluster_shape;
