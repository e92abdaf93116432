#include "model/cluster.h"

#define SHAPE_OF struct cluster
static const struct field cluster_fields[] = {
    FIELD(start_skew_seconds, FIGURE, "The widest spread of a common start."),
};
DEFINE_SHAPE(cluster);
