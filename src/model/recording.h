// What an application and the system did, second by second.
#pragma once

#include "model/shape.h"

struct recording {
    double seconds;
};

extern const struct shape recording_shape;
