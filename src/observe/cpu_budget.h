// Holds a recurring chore to a share of one core, by skipping turns when it proves costly.
#pragma once

#include "base/clock.h"

#include <math.h>
#include <stdbool.h>

// Saved-up time covers this many seconds' worth, for the burst of work when an episode begins.
#define CPU_BUDGET_SAVING_SECONDS 4.0

struct cpu_budget {
    double share;
    double debt_seconds; // negative when time has been saved up
    double checked_at, began_at;
};

static inline double thread_cpu_seconds(void)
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

// Whether the chore may run now. If so, call cpu_budget_end after it.
static inline bool cpu_budget_begin(struct cpu_budget *budget, enum urgency urgency)
{
    const double now = seconds_of(clock_ns());
    budget->debt_seconds = fmax(budget->debt_seconds - (now - budget->checked_at) * budget->share,
                                -CPU_BUDGET_SAVING_SECONDS * budget->share);
    budget->checked_at = now;
    budget->began_at = thread_cpu_seconds();
    return budget->debt_seconds <= (double)urgency * budget->share;
}

static inline void cpu_budget_end(struct cpu_budget *budget)
{
    budget->debt_seconds += thread_cpu_seconds() - budget->began_at;
}
