#include "model/comparison.h"

#define SHAPE_OF struct comparison
static const struct field comparison_fields[] = {
    FIELD(tolerance, FIGURE, "The loss that is let pass."),
};
DEFINE_SHAPE(comparison);
