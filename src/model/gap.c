#include "model/gap.h"

#define SHAPE_OF struct gap
static const struct field gap_fields[] = {
    FIELD(floor_seconds, FIGURE, "The least time that the ceilings allow."),
};
DEFINE_SHAPE(gap);
