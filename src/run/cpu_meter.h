// What a worker pool costs the machine between two moments.
#pragma once

#include "model/measurement.h"
#include "run/worker_pool.h"

struct cpu_meter;

struct cpu_meter *cpu_meter_start(const struct worker_pool *pool);

// Fills all but the costs per operation and byte, frees the meter, and returns the seconds metered.
double cpu_meter_stop(struct cpu_meter *meter, struct cpu_cost *cost);

// Times a fixed sum that calls neither kernel nor library. A guest's CPU slows by half when the
// host gives the core's other thread work, and no counter shows it.
double cpu_reference_ns(void);
