#include "model/ingest_detail.h"

#define SHAPE_OF struct ingest_detail
static const struct field ingest_detail_fields[] = {
    FIELD(floor_seconds, FIGURE, "The least time for the whole workload."),
};
DEFINE_SHAPE(ingest_detail);
