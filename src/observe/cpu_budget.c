#include "observe/cpu_budget.h"

#include "base/clock.h"

#include <math.h>

// Saved-up time covers this many seconds' worth, for the burst of work when something changes.
#define SAVING_SECONDS 4.0
// A dear turn is paid off over this many pauses: after one long pause, the next sample would stand
// for too much of the time.
#define REPAYING_TURNS 4

bool cpu_budget_begin(struct cpu_budget *budget, enum urgency urgency)
{
    const double now = seconds_of(clock_ns());
    budget->debt_seconds = fmax(budget->debt_seconds - (now - budget->checked_at) * budget->share,
                                -SAVING_SECONDS * budget->share);
    budget->checked_at = now;
    budget->began_at = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    return budget->debt_seconds <= (double)urgency * budget->share;
}

void cpu_budget_end(struct cpu_budget *budget)
{
    const double spent = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - budget->began_at;
    budget->debt_seconds += spent;
    budget->spent_seconds += spent;
    budget->turns++;
}

double cpu_budget_pause(const struct cpu_budget *budget)
{
    const double usual = fmax(budget->spent_seconds, 0) / fmax(budget->turns, 1);
    return fmin(usual + budget->debt_seconds / REPAYING_TURNS, REPAYING_TURNS * usual) /
           budget->share;
}
