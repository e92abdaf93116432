// Which mounts and sockets a family has open. Nothing here asks a file system for anything that
// the kernel does not have at hand, so a dead mount cannot hang the watch.
#pragma once

#include "jobs/explain/process_tree.h"

struct known_volume {
    dev_t device;
    struct mount_use *use; // NULL if it stores nothing, as procfs does not
    double best_weight;
};

struct file_scan {
    struct recording *recording;
    const struct machine *machine;
    LIST(struct known_volume) volumes;
};

// Notes the member's mounts in the recording, and appends the inodes of its sockets.
void files_scan(struct file_scan *scan, struct tree_process *member, struct number_list *sockets);
