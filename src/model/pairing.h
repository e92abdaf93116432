// Two resources loaded alone and together.
#pragma once

#include "model/shape.h"

struct pairing {
    char *host;
};

extern const struct shape pairing_shape;
