// The threads of the processes that are being watched.
#pragma once

#include "jobs/explain/thread.h"
#include "observe/process_table.h"

// The attachment of an entry of the process table.
struct tree_process {
    pid_t pid;
    bool followed; // by the tracer
    bool has_past; // its threads are yet to be listed, and ran before the watch began
    bool ended;    // though it may not have been waited for yet
    LIST(struct tracked_thread *) threads;
    struct descriptor_table descriptors;
    double scanned_clock_seconds; // its CPU time when its descriptors were last listed
};

// How much of what an application reads had been evicted from the cache before. The kernel counts
// that by memory cgroup, so it is set against the application's own reads, step by step.
struct rereads {
    pid_t reader;
    char *path; // of the counters of the reader's cgroup
    double refaults, read_bytes, bytes;
};

struct process_tree {
    struct recording *recording;
    struct site_sources sources;
    struct process_table processes;
    struct rereads rereads;
    LIST(struct tree_process *) members; // those that had not ended at the last sample
    size_t threads, threads_seen, next_refresh;
    double seconds, sweeps, waiting_seconds, resident_bytes;
    double runnable_seconds, computing_seconds, sleeping_seconds, contending_seconds;
};

// The subject is a process, a cgroup, or with neither the command that ioceil is about to start.
void process_tree_start(struct process_tree *tree, struct recording *recording,
                        struct site_sources sources, pid_t pid, const struct named_cgroup *cgroup);

// Looks at the busy threads and at some of the others, `seconds` into the run. With `all`, it also
// reads every thread's exact times.
void process_tree_sample(struct process_tree *tree, double seconds, bool all);

// Brings the totals up to date.
void process_tree_count(struct process_tree *tree);

// Puts the threads and totals into the recording, and releases the rest.
void process_tree_finish(struct process_tree *tree);
