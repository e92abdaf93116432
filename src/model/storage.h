// Mounts and the block devices below them.
#pragma once

#include "model/schema.h"

struct mount {
    char *path, *source, *type, *options;
    char *device;             // the kernel's name for what is mounted, such as vda1 or dm-0
    struct text_list devices; // whose counters see its I/O: that one, or each member of a btrfs
    struct text_list queues;  // the whole devices of those, where flushes count and throttles bind
    struct text_list disks;   // the leaves below LVM and md
    char *upper_mount;
    int node;
    bool read_only, memory_backed, network;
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

// Whether the mount has the option "NAME", "NAME=VALUE" or, for "NAME=", any value of it.
bool mount_has_option(const struct mount *mount, const char *option);
