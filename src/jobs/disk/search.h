// The search on a disk: which loads are safe to try, and what its trials say about the limit.
#pragma once

#include "jobs/disk/workers.h"
#include "run/search.h"

#define DISK_MAX_THREADS 256
#define DISK_DRAIN_SECONDS 0.45 // for all that is in flight, if more of it brings no more speed

struct disk_search {
    struct search search;
    struct disk_session *session;
    struct disk_load load; // what the trials have in common
    double trial_seconds;
    double ceiling; // in bytes a second, once it has been measured
    bool depth_is_free;
    bool confirms; // spend spare time on trying the best loads again, if the trials were noisy
    double deeper_gain, wider_gain;
};

// The search points into itself, so it must not be moved.
void disk_search_start(struct disk_search *disk, struct disk_session *session, double seconds);
void disk_search_end(struct disk_search *disk);

// Raises the load's block, depth and workers, where they are 0, until the rate stops growing, and
// leaves the load at the best of them. The trials go into the result.
void disk_search_run(struct disk_search *disk, struct disk_load *load);

// Load beyond a full queue waits in front of it: it costs CPU time, and wins a trial only by luck.
// Gives the lightest load that filled the disks' queue as well as `point` did, or else `point`.
struct search_point disk_search_within_queue(const struct search *search, struct search_point point,
                                             uint64_t queue_depth);

// The trial at exactly this load, or NULL.
const struct measurement *disk_search_trial_at(const struct disk_search *disk,
                                               const struct disk_load *load);

// The best rate of any trial, counting its warm-up; NAN if there was none.
double disk_search_peak(const struct disk_search *disk);

// Sets the ceiling's knee, with one more trial if there is time.
void disk_search_knee(struct disk_search *disk, const struct disk_load *load,
                      struct measurement *ceiling);

// Tries more depth, unless the search levelled off, and another block size; records the effects as
// evidence.
void disk_search_probe(struct disk_search *disk, const struct disk_load *load,
                       struct measurement *ceiling);
