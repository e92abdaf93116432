// The one form of a rule: a function of the evidence, and a row that names it.
//
//     static RULES_OF(struct facts) rules[] = {{"throttled", by_throttle}, {"busy-core", by_cpu}};
//     const char *fired = FIRST_RULE(rules, &facts);
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

// A rule that holds writes its conclusion and returns true. Otherwise it leaves the case to the
// next.
#define RULES_OF(evidence_type)                                                                    \
    const struct {                                                                                 \
        const char *name;                                                                          \
        bool (*apply)(evidence_type *);                                                            \
    }

// Applies the rules in order until one holds, and is worth its name, or NULL.
#define FIRST_RULE(rules, evidence)                                                                \
    ({                                                                                             \
        size_t fired = 0;                                                                          \
        while (fired < COUNT_OF(rules) && !(rules)[fired].apply(evidence))                         \
            fired++;                                                                               \
        fired < COUNT_OF(rules) ? (rules)[fired].name : NULL;                                      \
    })
