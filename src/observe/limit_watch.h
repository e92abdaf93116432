// Follows the cgroup limits on some processes, which can come and go during a run.
#pragma once

#include "observe/cgroup_usage.h"
#include "observe/process.h"

struct followed_limit {
    struct cgroup_limit *limit;
    char *directory;
    struct limit_usage usage;
    double used; // since the reading before, as cgroup_limit_used gives it
};

// All zeros follows none.
struct limit_watch {
    LIST(struct followed_limit) limits; // those in force
    struct text_list memberships;       // each distinct /proc/PID/cgroup
};

// Looks for the limits on these processes. Unless `afresh`, only in cgroups that are new to it.
void limit_watch_find(struct limit_watch *watch, const struct pid_list *pids, bool afresh);
void limit_watch_read(struct limit_watch *watch);
void limit_watch_free(struct limit_watch *watch);

bool limit_equal(const struct cgroup_limit *a, const struct cgroup_limit *b);
