#include "model/machine.h"

#define SHAPE_OF struct machine
static const struct field machine_fields[] = {
    FIELD(host, TEXT, "Its name.", .privacy = PRIVATE_HOST),
};
DEFINE_SHAPE(machine);
