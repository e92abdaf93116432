#include "model/cause.h"

#include <stddef.h>

const char *const cause_names[] = {
    "",        "disk",        "network",        "cpu",           "throttle",
    "sync",    "concurrency", "load-generator", "local-process", "outside",
    "lock",    "round-trip",  "metadata",       "memory",        "none",
    "unknown", NULL,
};
