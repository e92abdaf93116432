// A disk or the peer, put under full load for --matrix, alone or beside another.
#pragma once

#include "diagnose/contention/sharing.h"
#include "jobs/contention/job.h"
#include "jobs/disk/workers.h"
#include "jobs/net/job.h"
#include "observe/counters.h"

struct contender {
    const char *name;
    struct disk_session *session; // NULL for the peer
    struct disk_load load;
    struct net_job net;
    bool doubted; // the kernel's counters did not bear out one of its runs
};

struct contender_options {
    const struct cpu_list *cpus;
    double seconds;
    struct result *result;
};

// Close it whatever this returns. A disk that fails or stalls gives 0 and an incomplete result.
int contender_open(struct contender *contender, const struct contention_job *job, size_t index,
                   struct result *result, struct error *error);
void contender_close(struct contender *contender);

// Finds the load that fills it. The peer sends the way that the disk test's data would travel.
int contender_tune(struct contender *contender, enum matrix_test test,
                   const struct contender_options *options, struct error *error);

// Each adds its measurements to the result. They are NULL if the run was cut short.
int contender_run_alone(struct contender *contender, const struct contender_options *options,
                        const struct measurement **measurement, struct error *error);

// What the CPUs did during a run's window, whoever the work was for.
struct cpu_watch {
    struct cpu_times before[MAX_CPUS], after[MAX_CPUS];
};

struct cpu_use cpu_watch_use(const struct cpu_watch *watch, const struct cpu_list *allowed);

struct pair_outcome {
    const struct measurement *first, *second;
    struct cpu_use cpu;
};

// The first is a disk.
int contender_run_pair(struct contender *first, struct contender *second,
                       const struct contender_options *options, struct pair_outcome *outcome,
                       struct error *error);
