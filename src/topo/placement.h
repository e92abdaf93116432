// Which CPUs workers get, and pinning them and their memory there. The home of libnuma.
#pragma once

#include "base/cpu_list.h"

// Every CPU that this process may use, best first for a device on `node` (-1 if unknown): that
// node before nearer and then farther ones, and physical cores before their siblings. A non-empty
// `wanted` is taken as it is, or refused if it names a CPU that is absent or not allowed.
int placement_order(int node, const struct cpu_list *wanted, struct cpu_list *order,
                    struct error *error);

// At most `most` of `order`, spread across nodes and last-level caches.
void placement_sample(const struct cpu_list *order, size_t most, struct cpu_list *sample);

// The NUMA node of a CPU, or -1.
int placement_node_of(int cpu);

// Pins the calling thread. Safe from many threads of a forked child once placement_order has run.
int placement_pin(int cpu, struct error *error);

// Maps zeroed, touched, page-aligned memory on that CPU's node, in huge pages where the size
// allows. *bound is false if the kernel refused the binding. NULL when out of memory.
void *placement_map(size_t bytes, int cpu, bool *bound);
