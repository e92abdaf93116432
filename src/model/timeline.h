// Probes and counters over time.
#pragma once

#include "model/shape.h"

struct timeline {
    char *host;
};

extern const struct shape timeline_shape;
