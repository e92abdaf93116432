// The cgroup limits that a family meets; a command may move into a cgroup after it has started.
#pragma once

#include "model/recording.h"

#include <sys/types.h>

struct cgroup_watch {
    struct cgroup_limit_list *limits;
    struct text_list memberships; // each distinct /proc/PID/cgroup so far
    char *quota_membership;       // the last of those that brought a CPU quota
    double throttled_seconds, last_throttled_seconds;
    bool counted; // since the last cgroups_next_round
};

// Call for each live member in a round.
void cgroups_visit(struct cgroup_watch *watch, pid_t pid);
void cgroups_next_round(struct cgroup_watch *watch);
void cgroups_finish(struct cgroup_watch *watch);
