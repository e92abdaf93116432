// Outlasts burst credit and write caches, with rounds that come back to back.
#pragma once

#include "jobs/disk/round.h"
#include "jobs/disk/search.h"

#define SPENT_IN_SEARCH 2.0 // a trial this much faster than the rounds after it ran on credit
#define BURST_SECONDS 12.0  // to see a step at 10 s, and that it lasts
#define HOLD_ROUND_SECONDS 0.5
#define LASTING_ROUNDS 6 // at the lower level, or it may be a passing dip
#define SETTLED 1.15     // of a rate that was held before

struct hold {
    double seconds;      // it ends at a step, or after this long
    double least_bytes;  // but goes on for half as long again, if it can reach this
    double settled_rate; // or as soon as it is down to a rate that was held before
    bool past_steps;     // a full cache may uncover burst credit, so go on after a step
};

// Adds the rounds, and marks their last level. False if the session stopped.
bool disk_hold(struct disk_session *session, struct disk_load *load, struct hold hold,
               struct rounds *rounds);

struct outlasting {
    struct round_stretch held; // at the last level
    bool stepped;              // down, in the hold or in the search before it
    bool passed;               // no write cache can have carried it
};

// Holds a load after its search until any burst is over, unless it is no faster than one that was
// held. Leaves the rounds that are fit to count towards a figure.
struct outlasting disk_outlast(struct disk_session *session, struct disk_load *load,
                               double sustained_seconds, const struct disk_search *search,
                               struct rounds *rounds);

// Whether this is a load of small writes after which other loads would be slower: behind the
// backlog that they leave in a cache, or in a file that copy-on-write has cut to pieces.
bool disk_spoils_other_loads(struct disk_session *session, const struct disk_load *load);
