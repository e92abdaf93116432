#include "model/source.h"

#define SHAPE_OF struct source
static const struct field source_fields[] = {
    FIELD(tool, TEXT, "The tool that printed it."),
};
DEFINE_SHAPE(source);
