// Mounts and the block devices below them.
#pragma once

#include "model/schema.h"

// A mount is a stack of layers, and each kind of evidence is found at its own level.
// topo/device.c decides which.
struct mount {
    char *path, *source, *type, *options;
    struct text_list other_paths;   // in a machine's list: where else the file system is mounted
    char *device;                   // the kernel's name for what is mounted, such as vda1 or dm-0
    struct text_list devices;       // the top, which counts the bytes that programs move
    struct text_list queues;        // the whole devices of those
    struct text_list layers;        // every whole device, top first: a limit can sit on any
    struct text_list flush_queues;  // those that count flushes; empty if some flush would not show
    struct text_list disks;         // the bottom, which carries mirrors and parity too
    struct text_list backing_files; // behind the loop devices among them
    char *thin_pool;
    char *upper_mount, *bound_directory, *drops_syncs;
    int node;
    bool read_only, memory_backed, network, no_journal, ignores_direct;
};

struct mount_list {
    struct mount **items;
    size_t count;
};

enum device_kind {
    DEVICE_ABSENT,
    DEVICE_DISK,
    DEVICE_PARTITION,
    DEVICE_LVM,
    DEVICE_CRYPT,
    DEVICE_MULTIPATH,
    DEVICE_MAPPER,
    DEVICE_RAID,
    DEVICE_LOOP,
    DEVICE_MEMORY,
};

struct block_device {
    char *name;
    enum device_kind kind;
    char *label, *model, *raid_level;
    struct text_list below, paths;
    double bytes, start_bytes, misaligned_bytes;
    int node;
    uint64_t logical_sector_bytes, physical_sector_bytes, optimal_io_bytes, largest_io_bytes;
    uint64_t queue_depth, hardware_queues;
    char *scheduler, *write_cache;
    bool rotational, fua, polling, read_only, uncounted, degraded;
    char *backing_file;
    bool backing_direct;
};

struct device_list {
    struct block_device **items;
    size_t count;
};

extern const char *const device_kind_names[];
extern const struct schema mount_schema, block_device_schema;

// NULL if the list has no device of that name.
const struct block_device *device_find(const struct device_list *devices, const char *name);

// FUSE: a program does the I/O, so the devices' traffic is not charged to the one that asked.
bool mount_is_fuse(const struct mount *mount);
bool mount_is_nfs(const struct mount *mount);

// Whether the mount has the option "NAME", "NAME=VALUE" or, for "NAME=", any value of it.
bool mount_has_option(const struct mount *mount, const char *option);
