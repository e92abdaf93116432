// Outlasts burst credit and write caches, with rounds that come back to back.
#pragma once

#include "jobs/disk/round.h"

#define BURST_SECONDS 12.0 // to see a step at 10 s, and that it lasts

struct outlasting {
    struct stretch held; // at the last level
    bool stepped;        // down, in the hold or in the search before it
    bool passed;         // no write cache can have carried it
};

// Keeps a load up until any burst is over, unless it is no faster than one that was. `peak_rate` is
// the best of its search, or NAN. Leaves the rounds that are fit to count towards a figure.
struct outlasting disk_outlast(struct disk_session *session, struct disk_load *load,
                               double sustained_seconds, double peak_rate, struct rounds *rounds);

// Writes sequentially until any burst is over, which also fills a scratch file, and finds out
// whether a rest brings it back. `sustained_seconds` is 0, or how long to wait for a step. Later
// calls only spend what has come back.
bool disk_soak(struct disk_session *session, double sustained_seconds);

// Sets `below.flush_seconds`. A soak does this itself.
void disk_time_flushes(struct disk_session *session);

// The rate at which the soak ended, and a sequential write that suits it.
double disk_soaked_rate(const struct disk_below *below);
struct disk_load disk_soaking_load(const struct disk_session *session, double rate);
