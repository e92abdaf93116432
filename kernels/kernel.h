// What a timed loop sees: its own parameters, buffer and counters. It does not allocate, lock or
// print while timed.
#pragma once

#include "base/error.h"
#include "stats/histogram.h"

#include <stdatomic.h>
#include <stdbool.h>

// Wide enough for CPUs that fetch cache lines in pairs.
#define CACHE_LINE 128

// The parent moves every worker of a run through these together.
enum phase {
    PHASE_WARM_UP,
    PHASE_WINDOW,
    PHASE_DRAIN, // start nothing new, finish what is in flight, and return
    PHASE_COUNT,
};

// What one worker completed in one phase. Only that worker writes it.
struct phase_counters {
    _Alignas(CACHE_LINE) _Atomic uint64_t ops;
    _Atomic uint64_t bytes;
    _Atomic uint64_t last_ns; // when it last completed something
    struct histogram latency;
};

// Optimisations that a worker went without.
enum shortfall {
    SHORTFALL_FIXED_BUFFERS = 1,
    SHORTFALL_NODE_MEMORY = 2,
    SHORTFALL_HELPER_PINNING = 4,
};

// Lives in memory that the parent shares, so its figures outlast a stuck or killed worker.
struct worker {
    struct phase_counters counters[PHASE_COUNT];

    _Alignas(CACHE_LINE) const _Atomic int *phase;
    const void *parameters; // the kernel's own type
    unsigned index, count;  // this worker's place among those of its worker group
    int cpu;
    char *buffer; // page-aligned, on this CPU's node
    size_t buffer_bytes;
    void *state;  // the kernel's private state, zeroed
    void *report; // the kernel's own figures for the parent, zeroed and shared

    unsigned shortfalls;
    _Atomic uint64_t settling_bytes; // set while a sync of this many bytes is under way
    _Atomic uint64_t settle_ns;      // time taken after the drain to make writes durable
    int error_number;                // with `error`, when the kernel returns -1
    struct error error;
};

struct kernel {
    size_t state_bytes, report_bytes;

    // All three run in the worker's thread, after it is pinned. `prepare` and `release` are not
    // timed and may be NULL; `release` also follows a failed `prepare`. `run` returns when it has
    // drained, or when it has no more work, which ends the window.
    int (*prepare)(struct worker *worker);
    int (*run)(struct worker *worker);
    void (*release)(struct worker *worker);
};

static inline enum phase worker_phase(const struct worker *worker)
{
    return (enum phase)atomic_load_explicit(worker->phase, memory_order_relaxed);
}

static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    // A single writer needs no locked instruction.
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

// Counts completions reaped at `now_ns`, in the counters of the phase read after reaping them.
static inline void counters_add(struct phase_counters *counters, uint64_t now_ns, uint64_t ops,
                                uint64_t bytes)
{
    counter_add(&counters->ops, ops);
    counter_add(&counters->bytes, bytes);
    atomic_store_explicit(&counters->last_ns, now_ns, memory_order_release);
}

// Records why the worker stops, and is worth -1.
#define WORKER_FAIL(worker, number, ...)                                                           \
    ((worker)->error_number = (number), FAIL(&(worker)->error, __VA_ARGS__))
