// The workers of one run: pinned threads of a child process that dies with its parent, holds none
// of its standard streams, and keeps its counters in shared memory. A thread stuck on a dead disk
// cannot be killed, so the parent only ever looks at that memory and can always report and exit.
#pragma once

#include "base/cpu_list.h"
#include "kernels/kernel.h"

#include <sys/types.h>

// Workers that run the same kernel. Descriptors and memory that `parameters` refers to are
// inherited by the child as they stand at crew_start.
struct team {
    const struct kernel *kernel;
    const void *parameters;
    unsigned workers;
    const int *cpus;     // one for each worker
    size_t buffer_bytes; // for each worker
    bool uncounted; // helps the run along, as a loopback sender does, but is not what is measured
};

struct totals {
    uint64_t ops, bytes, last_ns;
};

struct crew;

// Returns once every worker is prepared and waiting, or NULL.
struct crew *crew_start(const struct team *teams, size_t team_count, struct error *error);

// The first call sets the workers off.
void crew_set_phase(struct crew *crew, enum phase phase);

pid_t crew_pid(const struct crew *crew);

// Workers are numbered across the teams, in order.
size_t crew_size(const struct crew *crew);
const struct worker *crew_worker(const struct crew *crew, size_t index);
const struct team *crew_team_of(const struct crew *crew, size_t index);
pid_t crew_thread_of(const struct crew *crew, size_t index);

// Over the counted workers.
struct totals crew_totals(const struct crew *crew, enum phase phase);
void crew_latency(const struct crew *crew, enum phase phase, struct histogram *into);

// Whether every counted worker has returned.
bool crew_finished(const struct crew *crew);

// The first worker that failed, or NULL. If the child was killed, a worker's error says so.
const struct worker *crew_failure(struct crew *crew);

// The optimisations that any worker went without.
unsigned crew_shortfalls(const struct crew *crew);

// Ends the child without waiting for stuck threads. Accepts NULL.
void crew_free(struct crew *crew);
