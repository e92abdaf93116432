// Settings and evidence of an ingest.
#pragma once

#include "model/shape.h"

struct ingest_detail {
    double floor_seconds;
};

extern const struct shape ingest_detail_shape;
