// Who used a resource in a timeline's last sample, and their entry in it as actors.
#pragma once

#include "base/cpu_list.h"
#include "model/timeline.h"
#include "observe/counters.h"
#include "observe/process_table.h"
#include "observe/tracer.h"

// A load's owner is urgently looked for in this many samples. Some have none that can be seen.
#define SEARCHING_SAMPLES 6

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

// Without the tracer, the kernel gives only each process's bytes on all disks together, and a
// disk's own counts are shared out. `moved` is what the disk did in `seconds`, apart from the
// probes' own I/O, and `places` are its names as open_files_places gives them.
struct user_list attribute_by_files(const struct process_table *processes,
                                    const struct text_list *places,
                                    const struct device_counters *moved, double seconds);

// From the rows of the `top` devices. Those of the `bottom` ones add who reaches them another way.
struct user_list attribute_by_trace(const struct process_table *processes,
                                    const struct traced_io_list *rows,
                                    const struct number_list *top,
                                    const struct number_list *bottom);

// The amounts are seconds of CPU.
struct user_list attribute_cpus(const struct process_table *processes, const struct cpu_list *cpus,
                                double seconds);

// Enters the heaviest strangers one by one, and the lighter ones in groups: by name, then by
// parent, then by cgroup. What weighs less than `least` is left out. Returns the bytes entered.
double actors_enter(struct timeline *timeline, const struct process_table *processes,
                    const char *device, const struct user_list *users, double least);

void actors_enter_cgroup(struct timeline *timeline, const char *device, const char *cgroup,
                         const struct io_load *load);
