// The cgroup or systemd unit of --cgroup, which may be removed and made again by a restart.
#pragma once

#include "base/error.h"
#include "observe/process.h"

struct named_cgroup {
    char *path;      // within its hierarchy, such as /system.slice/db.service
    char *directory; // where its files are
};

// `name` is a path within a hierarchy, a directory of one, or the last part of a path, with or
// without ".service", ".scope" or ".slice". Refuses one that matches no cgroup, or several.
int named_cgroup_find(const char *name, struct named_cgroup *cgroup, struct error *error);

// Appends the processes in it and in the cgroups below it.
void named_cgroup_members(const struct named_cgroup *cgroup, struct pid_list *pids);
void named_cgroup_free(struct named_cgroup *cgroup);
