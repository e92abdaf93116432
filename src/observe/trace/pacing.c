#include "observe/trace/pacing.h"

#include <math.h>

// Shares of the followed threads' time, and of the machine's. A server's clients often share its
// machine and pay as much again, so the first is a third of the 3% that it may lose.
#define OWN_BUDGET 0.01
#define MACHINE_BUDGET 0.04
// A short command, or a burst, is traced whole.
#define CREDIT_SECONDS 1.0
// Each second of a recording is to have a part that was traced.
#define LONGEST_PAUSE_SECONDS 0.9
#define SHORTEST_PAUSE_SECONDS 0.1

void pacing_rest(struct pacing *pacing, double seconds)
{
    pacing->own_debt_seconds = fmax(pacing->own_debt_seconds - seconds, 0);
    pacing->debt_seconds = fmax(pacing->debt_seconds - seconds, 0);
}

// A debt is the time that must pass for the cost so far to be within its budget.
double pacing_spend(struct pacing *pacing, const struct trace_spending *spending)
{
    if (!(spending->seconds > 0))
        return 0;
    const double own_cpus = fmax(spending->running_seconds / spending->seconds, 1);
    const double most = CREDIT_SECONDS + LONGEST_PAUSE_SECONDS;
    pacing->own_debt_seconds += spending->own_cost_seconds / own_cpus / OWN_BUDGET;
    pacing->debt_seconds += spending->cost_seconds / spending->cpus / MACHINE_BUDGET;
    pacing_rest(pacing, spending->seconds);
    pacing->own_debt_seconds = fmin(pacing->own_debt_seconds, most);
    pacing->debt_seconds = fmin(pacing->debt_seconds, most);
    const double pause = fmax(pacing->own_debt_seconds, pacing->debt_seconds) - CREDIT_SECONDS;
    return pause >= SHORTEST_PAUSE_SECONDS ? pause : 0;
}
