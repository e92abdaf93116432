// The schedule of a load at a set rate. Operations fall due whether or not earlier ones are done.
// An open loop times each from then, so that a stall cannot hide the requests that it held up.
#pragma once

#include "kernels/kernel.h"

// All zeros is no schedule.
struct pacer {
    uint64_t start_ns, taken;
    double interval_ns;
    // Each operation has its own fixed place in the first half of its interval. An even beat would
    // lock on to the scheduler's tick or a throttle's time slice, and always see the same part of
    // it.
    bool uneven;
};

// Shares the rate among the worker group's workers, whose turns are staggered.
static inline struct pacer pacer_start(const struct worker *worker, double ops_per_second,
                                       uint64_t now_ns)
{
    if (!(ops_per_second > 0))
        return (struct pacer){0};
    const double gap_ns = 1e9 / ops_per_second;
    return (struct pacer){now_ns + (uint64_t)(gap_ns * worker->index), 0, gap_ns * worker->count};
}

static inline bool pacer_is_set(const struct pacer *pacer)
{
    return pacer->interval_ns > 0;
}

// When the next operation falls due; 0 without a schedule.
static inline uint64_t pacer_due(const struct pacer *pacer)
{
    const uint64_t golden = pacer->uneven ? (pacer->taken * UINT64_C(0x9e3779b97f4a7c15)) >> 56 : 0;
    return pacer->start_ns +
           (uint64_t)(((double)pacer->taken + (double)golden / 512) * pacer->interval_ns);
}

static inline uint64_t pacer_take(struct pacer *pacer)
{
    const uint64_t due_ns = pacer_due(pacer);
    pacer->taken++;
    return due_ns;
}

// Two ways not to make up for lost time in a burst: move the whole schedule so that nothing was due
// before this moment, or keep its beat and leave out the intervals that have begun.
static inline void pacer_delay_to(struct pacer *pacer, uint64_t earliest_ns)
{
    const uint64_t due_ns = pacer_due(pacer);
    if (due_ns < earliest_ns)
        pacer->start_ns += earliest_ns - due_ns;
}

static inline void pacer_skip_past(struct pacer *pacer, uint64_t now_ns)
{
    pacer->taken = (uint64_t)((double)(now_ns - pacer->start_ns) / pacer->interval_ns) + 1;
}

// The longest sleep between looks at the phase.
#define PACER_LONGEST_SLEEP_NS UINT64_C(20000000)
