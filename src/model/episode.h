// A stretch of time that was worse than the quiet level.
#pragma once

#include "model/shape.h"

struct episode {
    double seconds;
};

extern const struct shape episode_shape;
