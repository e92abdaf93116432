// Whose turn it is to send, and when: idle flows in a queue, and a pacer for a set rate.
#pragma once

#include "base/alloc.h"
#include "base/clock.h"
#include "kernels/pacer.h"

struct turns {
    unsigned *idle, capacity, first, count;
    struct pacer pacer;  // starts at the first turn; if not set, a flow sends as soon as it is idle
    uint64_t max_lag_ns; // turns missed for longer than this are skipped, not made up in a burst
};

// All `flows` start idle. `per_second` is this worker's rate of turns, or 0.
static inline void turns_open(struct turns *turns, unsigned flows, double per_second,
                              uint64_t max_lag_ns)
{
    *turns = (struct turns){.idle = alloc_zeroed(flows, sizeof *turns->idle),
                            .capacity = flows,
                            .count = flows,
                            .pacer.interval_ns = per_second > 0 ? 1e9 / per_second : 0,
                            .max_lag_ns = max_lag_ns};
    for (unsigned i = 0; i < flows; i++)
        turns->idle[i] = i;
}

static inline void turns_close(struct turns *turns)
{
    free(turns->idle);
}

static inline void turns_rejoin(struct turns *turns, unsigned flow)
{
    const unsigned at = turns->first + turns->count++;
    turns->idle[at < turns->capacity ? at : at - turns->capacity] = flow;
}

// Whether a flow should send now; *due_ns is then when it should have.
static inline bool turns_take(struct turns *turns, uint64_t now_ns, unsigned *flow,
                              uint64_t *due_ns)
{
    if (turns->count == 0)
        return false;
    *due_ns = now_ns;
    if (pacer_is_set(&turns->pacer)) {
        if (!turns->pacer.start_ns)
            turns->pacer.start_ns = now_ns;
        if (pacer_due(&turns->pacer) > now_ns)
            return false;
        pacer_delay_to(&turns->pacer, now_ns - MIN(turns->max_lag_ns, now_ns));
        *due_ns = pacer_take(&turns->pacer);
    }
    *flow = turns->idle[turns->first];
    turns->first = turns->first + 1 < turns->capacity ? turns->first + 1 : 0;
    turns->count--;
    return true;
}

// After turns_take, how many further turns are already due, up to `most`. That flow takes them too.
static inline unsigned turns_take_more(struct turns *turns, uint64_t now_ns, unsigned most)
{
    if (!pacer_is_set(&turns->pacer))
        return most;
    unsigned taken = 0;
    for (; taken < most && pacer_due(&turns->pacer) <= now_ns; taken++)
        pacer_take(&turns->pacer);
    return taken;
}

// How long to sleep after turns_take has said no; 0 is until something completes.
static inline uint64_t turns_pause_ns(const struct turns *turns, uint64_t now_ns)
{
    return turns->count ? pacer_due(&turns->pacer) - now_ns : 0;
}
