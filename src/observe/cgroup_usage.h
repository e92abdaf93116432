// What cgroups have used, by their own counters. These are per device, and anyone may read them.
#pragma once

#include "model/machine.h"

#include <sys/types.h>

// The directory of the cgroup that holds one of the process's limits, for the caller to free.
char *cgroup_limit_directory(pid_t pid, const struct cgroup_limit *limit);

// The running total that a limit applies to: bytes or operations, or for a CPU quota the seconds
// for which it held the cgroup back. NAN if it cannot be read.
double cgroup_limit_usage(const char *directory, const struct cgroup_limit *limit);

// Appends a cgroup's directory and all those below it, parents first.
void cgroup_subtree(const char *directory, struct text_list *directories);

struct cgroup_traffic {
    char *cgroup;
    double bytes;
};

struct cgroup_traffic_list {
    struct cgroup_traffic *items;
    size_t count;
};

// Running totals on these whole devices, for each cgroup that has no children.
struct cgroup_traffic_list cgroup_traffic_read(const struct text_list *devices);
void cgroup_traffic_free(struct cgroup_traffic_list *list);
