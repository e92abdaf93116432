// What tells one measurement from another, as one list. Matching in `compare`, Prometheus labels
// and the names in charts all come from it.
#pragma once

#include "model/measurement.h"

enum trait {
    // Where it ran.
    TRAIT_NAME,
    TRAIT_HOST,
    TRAIT_TARGET,
    TRAIT_PEER,
    // What was done. Measurements that differ here answer different questions.
    TRAIT_TEST,
    TRAIT_DIRECTION,
    TRAIT_STAGE,
    TRAIT_CORE,
    TRAIT_MODE,
    TRAIT_BLOCK,
    TRAIT_OBJECT,
    TRAIT_REQUEST,
    TRAIT_RESPONSE,
    TRAIT_REPLICAS,
    TRAIT_OFFERED,
    // How hard it was pushed.
    TRAIT_DEPTH,
    TRAIT_WORKERS,
    TRAIT_STREAMS,
    TRAIT_CLIENTS,
    TRAIT_THREADS,
    TRAIT_NODES,
    TRAIT_COUNT,
};

#define FIRST_WORK_TRAIT TRAIT_TEST
#define FIRST_EFFORT_TRAIT TRAIT_DEPTH

// Sets of traits are bit masks.
#define TRAIT_BIT(trait) (1U << (trait))
#define ALL_TRAITS (TRAIT_BIT(TRAIT_COUNT) - 1)
#define PLACE_TRAITS (TRAIT_BIT(FIRST_WORK_TRAIT) - 1)

// As in the result: "block_bytes".
const char *trait_name(enum trait trait);
// For people: "block size".
const char *trait_title(enum trait trait);

// Exact, such as "4096"; NULL when the measurement has none. The caller frees it.
char *trait_value(const struct measurement *measurement, enum trait trait);
// The same, rounded and with its unit: "4 KiB".
char *trait_text(const struct measurement *measurement, enum trait trait);

// The traits whose values ioceil found and the user did not give.
unsigned traits_searched(const struct measurement *measurement);

// A text that is the same for two measurements exactly when those traits and the resource are.
char *traits_key(const struct measurement *measurement, unsigned wanted);

// "/mnt, rand-read, 4 KiB blocks, depth 8", from those of the traits that it has.
char *traits_label(const struct measurement *measurement, unsigned wanted);

struct selection {
    const struct measurement **items;
    size_t count;
};

// The traits that a label needs so that no two of these read the same, if any can do that.
unsigned traits_that_tell_apart(const struct selection *selection);
