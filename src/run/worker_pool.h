// The workers of one run: pinned threads of a child process that dies with its parent, holds none
// of its standard streams, and keeps its counters in shared memory. A thread stuck on a dead disk
// cannot be killed, so the parent only ever looks at that memory and can always report and exit.
#pragma once

#include "base/cpu_list.h"
#include "kernels/kernel.h"

#include <sys/types.h>

// Workers that run the same kernel. Descriptors and memory that `parameters` refers to are
// inherited by the child as they stand at pool_start.
struct worker_group {
    const struct kernel *kernel;
    const void *parameters;
    unsigned workers;
    const int *cpus;     // one for each worker
    size_t buffer_bytes; // for each worker
    bool uncounted; // helps the run along, as a loopback sender does, but is not what is measured
    size_t dirty_bytes; // the most that each worker leaves unsynced in the page cache
};

struct totals {
    uint64_t ops, bytes, last_ns;
};

struct worker_pool;

// The memory that so many workers take, each with that much in buffers.
double pool_memory_bytes(double workers, double buffer_bytes);

// Claims the workers' memory from the budget. Returns once every worker is prepared and waiting, or
// NULL.
struct worker_pool *pool_start(const struct worker_group *groups, size_t group_count,
                               struct error *error);

// The first call sets the workers off.
void pool_set_phase(struct worker_pool *pool, enum phase phase);

pid_t pool_pid(const struct worker_pool *pool);

// Workers are numbered across the worker groups, in order.
size_t pool_size(const struct worker_pool *pool);
const struct worker *pool_worker(const struct worker_pool *pool, size_t index);
const struct worker_group *pool_group_of(const struct worker_pool *pool, size_t index);
pid_t pool_thread_of(const struct worker_pool *pool, size_t index);

// Over the counted workers.
struct totals pool_totals(const struct worker_pool *pool, enum phase phase);
void pool_latency(const struct worker_pool *pool, enum phase phase, struct histogram *into);

// Whether every counted worker has returned.
bool pool_finished(const struct worker_pool *pool);

// The first worker that failed, or NULL. If the child was killed, a worker's error says so. At the
// budget's alarm this kills it.
const struct worker *pool_failure(struct worker_pool *pool);

// The optimisations that any worker went without.
unsigned pool_shortfalls(const struct worker_pool *pool);

// Ends the child without waiting for stuck threads. Accepts NULL.
void pool_free(struct worker_pool *pool);
