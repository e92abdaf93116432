// The one form of a rule: a function of the evidence, and a row that names it.
//
//     static RULES_OF(struct facts) rules[] = {{"throttled", by_throttle}, {"busy-core", by_cpu}};
//     const char *fired = FIRST_RULE(rules, &facts);
#pragma once

#include <stdbool.h>

#include "base/alloc.h"
#include "base/error.h"
#include "model/measurement.h"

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

// The conclusion of a rule about what held a figure down. Returns true.
bool name_limit(struct measurement *measurement, enum cause cause, const char *evidence, ...)
    PRINTF_LIKE(3);
