// What cgroups have used, by their own counters. These are per device, and anyone may read them.
#pragma once

#include "model/machine.h"

#include <sys/types.h>

// The directory of the cgroup that holds one of the process's limits, for the caller to free.
char *cgroup_limit_directory(pid_t pid, const struct cgroup_limit *limit);

// Running totals of what a limit applies to. NAN if they cannot be read.
struct limit_usage {
    double total;          // bytes, operations, or seconds: of modelled device time, or throttled
    double period_seconds; // for a CPU quota, the length of all the periods in which it ran out
    double pace;           // for io.cost, a level: the share of the model's speed now given out
};

struct limit_usage cgroup_limit_usage(const char *directory, const struct cgroup_limit *limit);

// What was used between two readings, in the unit of the limit's value times seconds. For a CPU
// quota it is the wall time for which the cgroup was stopped.
double cgroup_limit_used(const struct cgroup_limit *limit, const struct limit_usage *now,
                         const struct limit_usage *before);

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
