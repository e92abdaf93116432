// What an ingest's ladder shows: each rung's floor, cost, trust and limit, and the costliest rung.
#pragma once

#include "model/result.h"

// The share of what was claimed that a kernel counter must show.
#define LADDER_BORNE_OUT 0.95

#define LADDER_MAX_RUNGS 12

// The network alone, the disk alone, and then rungs that each add something to the one before. A
// run that broke off has only the first few. Every rung has an `ingest` section.
struct ladder {
    size_t count;
    struct measurement *rungs[LADDER_MAX_RUNGS];
    struct measurement *read_back; // of the top rung's objects; may be NULL
};

void diagnose_ladder(const struct ladder *ladder, struct result *result);

// Sets the limit of one rung, once those below it have theirs.
void diagnose_rung_limit(const struct ladder *ladder, size_t at);
void diagnose_read_back_limit(struct measurement *read_back);

enum {
    LADDER_NETWORK,
    LADDER_DISK,
    LADDER_BOTH,
};
