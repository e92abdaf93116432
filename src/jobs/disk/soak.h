// The long sequential write that opens a default run. It fills the scratch file, spends burst
// credit and finds a write cache.
#pragma once

#include "jobs/disk/workers.h"

// `sustained_seconds` is 0, or how long to wait for a step. Later calls only fill a write cache
// again. False if the session stopped.
bool disk_soak(struct disk_session *session, double sustained_seconds);

// Whether a round was far faster than the soak, or overwrote faster than it wrote new space, as on
// a thin disk. That soak may have been too slow to fill a cache.
bool disk_outran_soak(const struct disk_session *session, const struct measurement *round);

// The rate at which the soak ended, or NAN; and a sequential write that suits a rate.
double disk_soaked_rate(const struct disk_below *below);
struct disk_load disk_soaking_load(const struct disk_session *session, double rate);

// Sets `below.flush_seconds`. A soak does this itself.
void disk_time_flushes(struct disk_session *session);

// Whether a cgroup can hold writes back, so that their rate says nothing of a cache.
bool disk_has_write_rule(const struct disk_session *session);
