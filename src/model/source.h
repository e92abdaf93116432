// Where an imported figure came from.
#pragma once

#include "model/shape.h"

struct source {
    char *tool;
};

extern const struct shape source_shape;
