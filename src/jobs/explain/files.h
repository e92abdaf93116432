// What an application's descriptors stand for, and which mounts it uses. Nothing here asks a file
// system for anything that the kernel does not have at hand, so a dead mount cannot hang the watch.
#pragma once

#include "model/recording.h"
#include "topo/mount_table.h"

#include <sys/types.h>

struct known_volume {
    dev_t device;
    struct mount_use *use; // NULL if it stores nothing, as procfs does not
    double read_weight, write_weight, best_weight;
};

struct file_scan {
    struct recording *recording;
    const struct machine *machine;
    bool launched;            // the application started with the watch
    struct mount_table table; // read when it is first needed
    LIST(struct known_volume) volumes;
};

enum descriptor_type {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_FILE,
    DESCRIPTOR_DIRECTORY,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_EVENT,
};

struct descriptor {
    int fd;
    enum descriptor_type type;
    char *target;
    uint64_t inode;
    const struct mount_use *mount;
    int flags;
    double position, size; // when it was last weighed, or NAN
};

// One process's descriptors, in order.
struct descriptor_table {
    pid_t pid;
    LIST(struct descriptor) known;
    size_t next;
    bool has_sockets, has_direct;
    const struct mount_use *mapped; // the mount of its largest mapped file
    double mapped_seconds;
};

// Lists the descriptors, and reads the new ones and a few of the others.
void files_scan(struct file_scan *scan, struct descriptor_table *table);

// What a descriptor stands for now, or NULL. The pointer is good until the next call.
const struct descriptor *files_describe(struct file_scan *scan, struct descriptor_table *table,
                                        int fd);

// Each is NULL for what stores nothing. The mount is added to the recording.
struct mount_use *files_mount_of(struct file_scan *scan, dev_t device);
const struct mount_use *files_mount_of_path(struct file_scan *scan, const char *path);
const struct mount_use *files_mapped_mount(struct file_scan *scan, struct descriptor_table *table,
                                           double seconds);

// Ranks the recording's mounts by their files and by these waits.
void files_rank_mounts(struct file_scan *scan, const struct wait_list *waits);

void file_scan_free(struct file_scan *scan);
void descriptor_table_free(struct descriptor_table *table);
