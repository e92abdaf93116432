// Follows a process, its descendants and their threads as they come and go.
#pragma once

#include "observe/process.h"

// Running totals, but for `resident_bytes`.
struct usage {
    double cpu_seconds, waiting_seconds, resident_bytes;
    struct task_io io;
};

struct file_position {
    int fd;
    uint64_t inode;
    double bytes, size;
};

struct tree_process {
    pid_t pid, parent;
    bool ended; // though it may not have been waited for yet
    struct usage usage;
    LIST(struct tracked_thread *) threads;
    // For the scan of its files: those it was seen waiting for since the last scan, and where
    // that scan found each.
    struct pid_list awaited_fds;
    LIST(struct file_position) positions;
};

struct process_tree {
    struct recording *recording;
    bool attached; // it ran before the watch began, so earlier totals do not count
    double boot_seconds, seconds;
    LIST(struct tree_process *) members;
    struct usage departed, baseline, total;
    double runnable_seconds, computing_seconds, sleeping_seconds;
};

void process_tree_start(struct process_tree *tree, struct recording *recording, bool attached);

// Adds a process, unless it is a member.
void process_tree_adopt(struct process_tree *tree, pid_t pid);

// Looks at every thread, `seconds` into the run.
void process_tree_sample(struct process_tree *tree, double seconds);

// Brings `total` up to date. `reaped` is the usage of members that ioceil itself has waited for.
void process_tree_count(struct process_tree *tree, const struct usage *reaped);

// Puts the threads and totals into the recording, and releases the rest.
void process_tree_finish(struct process_tree *tree);
