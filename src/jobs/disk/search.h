// Short trials that find the parameters of a ceiling, its knee, and what kind of limit it is.
#pragma once

#include "jobs/disk/workers.h"

struct trial {
    struct disk_load load;
    const struct measurement *measurement;
};

struct disk_search {
    struct disk_session *session;
    double trial_seconds;
    uint64_t deadline_ns; // no trial starts that would end after this
    double last_cost_seconds;
    double deeper_gain, wider_gain;
    LIST(struct trial) trials;
};

void disk_search_start(struct disk_search *search, struct disk_session *session, double seconds);
void disk_search_end(struct disk_search *search);

// Raises the load's block, depth and workers, where they are 0, until the rate stops growing, and
// leaves the load at the best of them. The trials go into the result.
void disk_search_run(struct disk_search *search, struct disk_load *load);

// The best trial at exactly this load, or NULL.
const struct measurement *disk_search_trial_at(const struct disk_search *search,
                                               const struct disk_load *load);

// Sets the ceiling's knee, with one more trial if there is time.
void disk_search_knee(struct disk_search *search, const struct disk_load *load,
                      struct measurement *ceiling);

// Tries more depth, unless the search levelled off, and another block size; records the effects as
// evidence.
void disk_search_probe(struct disk_search *search, const struct disk_load *load,
                       struct measurement *ceiling);
