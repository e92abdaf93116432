// The CPUs, caches and nodes, read once. The home of hwloc.
#pragma once

#include "base/cpu_list.h"
#include "model/machine.h"

// NULL if the machine has no CPU of that OS number.
const struct cpu *processors_cpu(int id);

// Higher for the faster kind of core on a hybrid processor.
int processors_speed_rank(int id);

// The firmware's figure, or a stand-in that still puts a node nearest to itself.
double processors_distance(int from_node, int to_node);

// False when HWLOC_SYNTHETIC or HWLOC_XMLFILE stands in for this machine.
bool processors_are_real(void);

// Returns -1 with errno set.
int processors_bind_thread(int id);

// Fills the model, the counts, and the lists of CPUs, caches and nodes.
void processors_describe(struct machine *machine);
