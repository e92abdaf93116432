// Keeps the tracer's cost down. Each event costs the same, so a program that makes a great many is
// traced for only part of the time.
#pragma once

#include <stdbool.h>

// Since the last call.
struct trace_spending {
    double seconds;
    double own_cost_seconds, running_seconds; // of the followed threads
    double cost_seconds, cpus;                // of the whole machine
};

// All zeros is a start.
struct pacing {
    double own_debt_seconds, debt_seconds;
};

// Returns how long to pause now, or 0.
double pacing_spend(struct pacing *pacing, const struct trace_spending *spending);
void pacing_rest(struct pacing *pacing, double seconds);
