// What the CPUs did during a run's window, whoever the work was for.
#pragma once

#include "base/cpu_list.h"
#include "diagnose/contention/sharing.h"
#include "kernels/kernel.h"
#include "observe/counters.h"

struct cpu_watch {
    struct cpu_times before[MAX_CPUS], after[MAX_CPUS];
};

// A window plan's `on_phase`, with the watch as its context.
void cpu_watch_read(void *context, enum phase phase);

struct cpu_use cpu_watch_use(const struct cpu_watch *watch, const struct cpu_list *allowed);
