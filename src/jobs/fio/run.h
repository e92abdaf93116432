// Runs jobs at once. Each has its own window, so each runs in a process of its own, from one start.
#pragma once

#include "jobs/fio/job.h"

struct fio_run {
    const struct fio_load *load;
    bool deeper; // a short trial with more in flight, and not the job as written

    struct measurement *measurement; // undiagnosed, and the caller's; NULL if there is none
    double last_sync_seconds;        // of the sync after a direct job that asks for none
    bool forced_syncs;               // to keep its dirty pages within the memory budget
    bool covered;                    // it wrote every block of its region
};

// The threads of a load: without io_uring, one for each operation in flight.
uint64_t fio_threads(const struct fio_load *load);

// Those of its cpus_allowed, or else of its target.
int fio_cpus(const struct fio_load *load, struct cpu_list *cpus, struct error *error);

// The operations a second that the caps allow one side of a load; 0 if it has none.
double fio_cap(const struct fio_load *load, enum disk_side side);

// The targets must be open. A failure or stall stops the job's session, and ends the other jobs.
int fio_run_together(struct fio_run *runs, size_t count, struct error *error);
