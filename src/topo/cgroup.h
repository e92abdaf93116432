// The cgroup v1 and v2 rules that bind a process, its ancestors' included.
#pragma once

#include "model/machine.h"

#include <sys/types.h>

#define NO_MEMORY_LIMIT 0x1p62 // v1 shows the absence of a limit as nearly 2^63

// Appends objects of cgroup_limit_schema. A pid of 0 is this process.
void cgroup_limits(pid_t pid, struct cgroup_limit_list *limits);

// The directory of the process's cgroup for "io", "cpu" or "memory", for the caller to free, or
// NULL.
char *cgroup_directory(pid_t pid, const char *controller, int *version);
