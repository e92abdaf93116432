#include "model/recording.h"

#define SHAPE_OF struct recording
static const struct field recording_fields[] = {
    FIELD(seconds, FIGURE, "Its length."),
};
DEFINE_SHAPE(recording);
