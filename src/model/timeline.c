#include "model/timeline.h"

#define SHAPE_OF struct timeline
static const struct field timeline_fields[] = {
    FIELD(host, TEXT, "Where it was recorded.", .privacy = PRIVATE_HOST),
};
DEFINE_SHAPE(timeline);
