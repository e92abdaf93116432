#include "model/plan.h"

#define SCHEMA_OF struct plan
static const struct field plan_fields[] = {
    FIELD(host, TEXT, "Where, in a run on several hosts.", .privacy = PRIVATE_HOST),
    FIELD(name, TEXT, "The name of a fio job.", .privacy = PRIVATE_NAME),
    FIELD(test, TEXT, "The test."),
    FIELD(target, TEXT, "The path or peer.", .privacy = PRIVATE_NAME),
    FIELD(action, TEXT, "What would be read, written or sent.", .privacy = PRIVATE_PROSE),
    FIELD(space_bytes, FIGURE, "The most space that would be written to."),
    FIELD(seconds, FIGURE, "The longest that it would take."),
    FIELD(equivalent, TEXT, "A fio or iperf3 command for the same load.",
          .privacy = PRIVATE_COMMAND),
};
DEFINE_SCHEMA(plan);
