#include "model/net_detail.h"

#define SHAPE_OF struct net_detail
static const struct field net_detail_fields[] = {
    FIELD(loopback, FLAG, "The ceiling of the stack, not of a link."),
};
DEFINE_SHAPE(net_detail);
