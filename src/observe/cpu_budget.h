// Holds a recurring chore to a share of one core, by skipping turns when it proves costly.
#pragma once

#include "base/clock.h"

#include <math.h>
#include <stdbool.h>

// Saved-up time covers this many seconds' worth, for the burst of work when an episode begins.
#define ALLOWANCE_SAVING_SECONDS 4.0

struct allowance {
    double share;
    double debt_seconds; // negative when time has been saved up
    double checked_at, began_at;
};

static inline double allowance_cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// How many seconds ahead a chore may borrow. Its average stays the same, since debts are repaid.
enum urgency {
    URGENCY_NONE = 0,
    URGENCY_SOME = 4,
    URGENCY_HIGH = 40,
};

// Whether the chore may run now. If so, call allowance_end after it.
static inline bool allowance_begin(struct allowance *allowance, enum urgency urgency)
{
    const double now = seconds_of(clock_ns());
    allowance->debt_seconds =
        fmax(allowance->debt_seconds - (now - allowance->checked_at) * allowance->share,
             -ALLOWANCE_SAVING_SECONDS * allowance->share);
    allowance->checked_at = now;
    allowance->began_at = allowance_cpu_seconds();
    return allowance->debt_seconds <= (double)urgency * allowance->share;
}

static inline void allowance_end(struct allowance *allowance)
{
    allowance->debt_seconds += allowance_cpu_seconds() - allowance->began_at;
}
