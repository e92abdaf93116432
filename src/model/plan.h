// One thing that --dry-run says would be done.
#pragma once

#include "model/schema.h"

struct plan {
    char *host, *name, *test, *target, *action;
    double space_bytes, seconds;
    char *equivalent;
};

extern const struct schema plan_schema;
