// What was checked on one mount.
#pragma once

#include "model/shape.h"

struct checklist {
    char *host;
};

extern const struct shape checklist_shape;
