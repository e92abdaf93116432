// Judges the jobs of a fio group, which ran at once, and reports them as fio does: reads and writes
// apart, and a total for the jobs that are reported together.
#pragma once

#include "model/result.h"

struct fio_figure {
    struct measurement *measurement; // as it was run; NULL if it gave none
    bool new_group;                  // it is not totalled with the jobs before it
    double last_sync_seconds;        // of a sync after the job, off the clock
    bool forced_syncs;               // to keep its dirty pages within the memory budget
    double blank_share;              // of its region, that was never written
    double deeper_bytes_per_second;  // in a trial of all the jobs at more depth; NAN for none
};

// Whether only such a trial could name some job's limit.
bool fio_needs_deeper_trial(const struct fio_figure *figures, size_t count);

// Takes the measurements.
void fio_conclude(struct result *result, const struct fio_figure *figures, size_t count);
