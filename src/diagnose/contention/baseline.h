// The quiet levels of an earlier result, for a timeline to be judged against.
#pragma once

#include "model/result.h"

struct timeline;

// All zeros is none.
struct baseline {
    struct result *result;
    const char *name;
};

// Gives each track its level from a contention timeline, or from a latency that was measured with
// one small request in flight. Notes the tracks that get none, and refuses if that is all of them.
int contention_use_baseline(struct timeline *timeline, const struct baseline *baseline,
                            struct result *result, struct error *error);
