// Settings and evidence of a network test.
#pragma once

#include "model/shape.h"

struct net_detail {
    bool loopback;
};

extern const struct shape net_detail_shape;
