// Outlasts burst credit and write caches, with rounds that come back to back.
#pragma once

#include "jobs/disk/round.h"
#include "jobs/disk/search.h"

#define BURST_SECONDS 12.0 // to see a step at 10 s, and that it lasts

struct outlasting {
    struct stretch held; // at the last level
    bool stepped;        // down, in the hold or in the search before it
    bool passed;         // no write cache can have carried it
};

// Keeps a load up after its search until any burst is over, unless it is no faster than one that
// was. Leaves the rounds that are fit to count towards a figure.
struct outlasting disk_outlast(struct disk_session *session, struct disk_load *load,
                               double sustained_seconds, const struct disk_search *search,
                               struct rounds *rounds);

// Writes sequentially until any burst is over, which also fills a scratch file, and finds out
// whether a rest brings it back. `sustained_seconds` is 0, or how long to wait for a step. Later
// calls only spend what has come back.
bool disk_soak(struct disk_session *session, double sustained_seconds);

// Whether this is a load of small writes that a cache takes far faster than the medium serves
// reads. They can leave a backlog of minutes, behind which other loads would wait.
bool disk_would_queue_up(struct disk_session *session, const struct disk_load *load);

// Sets `below.flush_seconds`. A soak does this itself.
void disk_time_flushes(struct disk_session *session);

// Whether a cgroup can hold writes back, so that their rate says nothing of a cache.
bool disk_has_write_rule(const struct disk_session *session);

// The rate at which the soak ended, and a sequential write that suits it.
double disk_soaked_rate(const struct disk_below *below);
struct disk_load disk_soaking_load(const struct disk_session *session, double rate);
