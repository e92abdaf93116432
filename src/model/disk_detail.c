#include "model/disk_detail.h"

#define SHAPE_OF struct disk_detail
static const struct field disk_detail_fields[] = {
    FIELD(buffered, FLAG, "It went through the page cache."),
};
DEFINE_SHAPE(disk_detail);
