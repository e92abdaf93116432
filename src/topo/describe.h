// The whole machine, for `topo` and for every result.
#pragma once

#include "model/machine.h"
#include "model/result.h"

#include <sys/types.h>

// Adds this machine to the result, unless it is there, and returns it. Takes milliseconds, and
// does not touch the mounts themselves, so that a dead one cannot hang it.
struct machine *describe_machine(struct result *result);

// The interface of that name in this network namespace, or NULL. Free it with schema_free.
struct nic *describe_nic(const char *name);

// Whether another interface counts the same bytes, as the ports of a bridge, bond or VLAN do. It is
// looked for in the /sys of that process, or for 0 in our own.
bool nic_repeats_another(pid_t pid, const char *name);

// Appends every interface of this network namespace.
void describe_nics(struct machine *machine);
