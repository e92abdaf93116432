// The schedule of an open-loop load. Operations fall due whether or not earlier ones are done, and
// their latency runs from then, so a stall cannot hide the requests that it held up.
#pragma once

#include "kernels/kernel.h"

// All zeros is no schedule.
struct pacer {
    uint64_t start_ns, taken;
    double interval_ns;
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

// When the operation that is `ahead` places from the next one falls due.
static inline uint64_t pacer_due(const struct pacer *pacer, uint64_t ahead)
{
    return pacer->start_ns + (uint64_t)((double)(pacer->taken + ahead) * pacer->interval_ns);
}

static inline uint64_t pacer_take(struct pacer *pacer)
{
    const uint64_t due_ns = pacer_due(pacer, 0);
    pacer->taken++;
    return due_ns;
}

// The longest sleep between looks at the phase.
#define PACER_LONGEST_SLEEP_NS UINT64_C(20000000)
