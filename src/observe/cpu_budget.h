// Holds a recurring chore to a share of one core, by skipping turns or by spacing them out.
#pragma once

#include <stdbool.h>

// Set `share`, and for a head start a negative debt.
struct cpu_budget {
    double share;
    double debt_seconds; // negative when time has been saved up
    double spent_seconds, turns;
    double checked_at, began_at;
};

// How many seconds ahead a chore may borrow. Its average stays the same, since debts are repaid.
enum urgency {
    URGENCY_NONE = 0,
    URGENCY_SOME = 4,
    URGENCY_HIGH = 40,
};

// Whether the chore may run now. If it runs, call cpu_budget_end after it.
bool cpu_budget_begin(struct cpu_budget *budget, enum urgency urgency);
void cpu_budget_end(struct cpu_budget *budget);

// For a chore that is never skipped: the seconds to wait before its next turn.
double cpu_budget_pause(const struct cpu_budget *budget);
