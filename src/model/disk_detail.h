// Settings and evidence of a disk test.
#pragma once

#include "model/shape.h"

struct disk_detail {
    bool buffered;
};

extern const struct shape disk_detail_shape;
