// Enters in a timeline who used a resource in its last sample.
#pragma once

#include "model/timeline.h"
#include "observe/process_table.h"

struct user {
    pid_t pid, parent;
    char name[16];
    enum kinship kinship;
    struct io_load load;
    // Known only from the tracer.
    double timed_requests, request_seconds;
};

// free(list.items) releases one.
struct user_list {
    struct user *items;
    size_t count;
};

// The entry of this process in the list, which is added if need be.
struct user *user_for(struct user_list *users, const struct process_entry *entry);

// The sum over the users of one kinship.
struct user users_total(const struct user_list *users, enum kinship kinship);

// Enters the heaviest strangers one by one, and the lighter ones in groups: by name, then by
// parent, then by cgroup. What weighs less than `least` is left out. Returns the bytes entered.
double actors_enter(struct timeline *timeline, const struct process_table *processes,
                    const char *device, const struct user_list *users, double least);

void actors_enter_cgroup(struct timeline *timeline, const char *device, const char *cgroup,
                         const struct io_load *load);
