#include "model/pairing.h"

#define SHAPE_OF struct pairing
static const struct field pairing_fields[] = {
    FIELD(host, TEXT, "Where it was measured.", .privacy = PRIVATE_HOST),
};
DEFINE_SHAPE(pairing);
