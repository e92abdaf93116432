// A machine as ioceil found it.
#pragma once

#include "model/shape.h"

struct mount {
    char *path, *source, *type, *options;
    char *device;             // the kernel's name for what is mounted, such as vda1 or dm-0
    struct text_list devices; // whose counters see its I/O: that one, or each member of a btrfs
    struct text_list queues;  // the whole devices of those, where flushes count and throttles bind
    struct text_list disks;   // the leaves below LVM and md
    int node;
    bool read_only, memory_backed, network;
};

struct mount_list {
    struct mount **items;
    size_t count;
};

enum limit_kind {
    LIMIT_ABSENT,
    LIMIT_READ_BYTES,
    LIMIT_WRITE_BYTES,
    LIMIT_READ_OPS,
    LIMIT_WRITE_OPS,
    LIMIT_CPU,
    LIMIT_MEMORY,
};

struct cgroup_limit {
    enum limit_kind kind;
    double value; // bytes a second, operations a second, CPUs or bytes
    char *device; // the kernel's name, for an I/O limit
    char *rule;   // such as "io.max wbps" or "blkio.throttle.write_bps_device"
    char *cgroup; // such as "/system.slice"
};

struct cgroup_limit_list {
    struct cgroup_limit **items;
    size_t count;
};

struct nic {
    char *name;
    double bits_per_second; // nominal
    uint64_t mtu;
    int node;
    bool is_virtual; // veth, bridge, virtio and the like: a stated speed means little
};

struct machine {
    char *host, *kernel, *cpu_model, *hypervisor;
    uint64_t cores, threads, node_count;
    double memory_bytes;
    struct mount_list mounts;
    struct cgroup_limit_list limits;
    LIST(struct nic *) nics;
};

extern const struct shape machine_shape, mount_shape, cgroup_limit_shape, nic_shape;
