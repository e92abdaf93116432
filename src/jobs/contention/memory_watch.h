// Follows how much of the victim's reading brings back what was evicted, and who takes memory.
#pragma once

#include "jobs/contention/victim.h"
#include "model/timeline.h"
#include "observe/limit_watch.h"

// All zeros has seen nothing yet.
struct memory_watch {
    char *file;   // that counts refaults
    pid_t member; // whose cgroup that is
    double refaults;
};

// Fills the timeline's last sample.
void memory_watch_sample(struct memory_watch *watch, struct timeline *timeline,
                         const struct victim *victim, const struct process_table *processes,
                         const struct limit_watch *limits);
void memory_watch_free(struct memory_watch *watch);
