// The process named by --pid with its descendants, or those in --cgroup.
#pragma once

#include "base/cpu_list.h"
#include "model/timeline.h"
#include "observe/limit_watch.h"
#include "observe/process_table.h"

struct queued_thread {
    pid_t tid;
    double seconds, wakeups;
    bool blocked; // for a disk
};

// All zeros is a victim that has not been looked at.
struct victim {
    struct pid_list tree;
    bool hidden; // some of their I/O cannot be read
    double cpu_share, faults_per_second, read_bytes_per_second, read_call_bytes_per_second;
    bool blocked;         // some thread waits for a disk
    double wait_share;    // of the most delayed thread
    struct cpu_list cpus; // where that thread may run

    LIST(struct queued_thread) threads;
    double read_at;
    char *refault_file;
    pid_t refault_member; // whose cgroup that file counts for
    double refaults;
};

// After each loads_update.
void victim_update(struct victim *victim, const struct process_table *processes);
// As often as wait_share is wanted.
void victim_read_threads(struct victim *victim);
// Enters its use of CPU, storage and memory in the timeline's last sample.
void victim_sample_use(struct victim *victim, struct timeline *timeline,
                       const struct process_table *processes, const struct limit_watch *limits);
void victim_free(struct victim *victim);
