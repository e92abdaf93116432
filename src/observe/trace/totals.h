// Sums the counters that the programs keep for each CPU, and turns their timings into a cost.
#pragma once

#include "observe/trace/programs.h"
#include "observe/tracer.h"

struct running_totals {
    double event_seconds;       // what it costs to enter and leave a program
    struct trace_totals totals; // up to the last read
    struct cpu_state counted;   // the kernel's counters then
};

struct cpu_state totals_read_counters(const struct programs *programs);

// The totals with what the kernel has counted since. `scale` multiplies the calls.
struct trace_totals totals_with(const struct running_totals *so_far, const struct cpu_state *now,
                                double scale);
