// The threads of the processes that are being watched.
#pragma once

#include "observe/process_table.h"

struct file_position {
    int fd;
    uint64_t inode;
    double bytes, size;
};

// The attachment of an entry of the process table.
struct tree_process {
    pid_t pid;
    bool has_past; // its threads are yet to be listed, and ran before the watch began
    bool ended;    // though it may not have been waited for yet
    LIST(struct tracked_thread *) threads;
    // For the scan of its files: those it was seen waiting for since the last scan, and where
    // that scan found each.
    struct pid_list awaited_fds;
    LIST(struct file_position) positions;
};

struct process_tree {
    struct recording *recording;
    struct process_table processes;
    LIST(struct tree_process *) members; // those that had not ended at the last sample
    double seconds, waiting_seconds, resident_bytes;
    double runnable_seconds, computing_seconds, sleeping_seconds;
};

// The subject is a process, a cgroup, or with neither the command that ioceil is about to start.
void process_tree_start(struct process_tree *tree, struct recording *recording, pid_t pid,
                        const struct named_cgroup *cgroup);

// Looks at every thread, `seconds` into the run.
void process_tree_sample(struct process_tree *tree, double seconds);

// Brings the totals up to date.
void process_tree_count(struct process_tree *tree);

// Puts the threads and totals into the recording, and releases the rest.
void process_tree_finish(struct process_tree *tree);
