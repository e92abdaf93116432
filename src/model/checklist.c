#include "model/checklist.h"

#define SHAPE_OF struct checklist
static const struct field checklist_fields[] = {
    FIELD(host, TEXT, "Where it was checked.", .privacy = PRIVATE_HOST),
};
DEFINE_SHAPE(checklist);
