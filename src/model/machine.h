// A machine as ioceil found it.
#pragma once

#include "model/storage.h"

enum limit_kind {
    LIMIT_ABSENT,
    LIMIT_READ_BYTES,
    LIMIT_WRITE_BYTES,
    LIMIT_READ_OPS,
    LIMIT_WRITE_OPS,
    LIMIT_CPU,
    LIMIT_MEMORY,
    LIMIT_IO_COST,    // the share of a device's modelled speed that all cgroups together may use
    LIMIT_IO_LATENCY, // another cgroup's target in seconds, which is kept at this one's expense
};

extern const char *const limit_kind_names[];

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
    char *name, *driver;
    double bits_per_second; // nominal
    uint64_t mtu, queues;
    struct text_list below;
    int node;
    bool is_virtual; // veth, virtio and the like: a stated speed means little
    bool down;
};

struct cpu {
    int id, core, package, node, cache;
    bool allowed;
};

struct cache {
    char *name;
    double bytes;
    uint64_t count, threads;
};

struct numa_node {
    int id;
    struct number_list cpus, distances;
    double memory_bytes;
};

struct machine {
    char *host, *kernel, *architecture, *cpu_model, *governor, *hypervisor, *platform, *container;
    uint64_t packages, cores, threads, node_count, cgroup_version;
    double memory_bytes;
    struct number_list allowed_cpus;
    LIST(struct cpu *) cpus;
    LIST(struct cache *) caches;
    LIST(struct numa_node *) nodes;
    struct mount_list mounts;
    struct device_list devices;
    struct cgroup_limit_list limits;
    LIST(struct nic *) nics;
};

extern const struct schema machine_schema, cgroup_limit_schema, nic_schema, cpu_schema,
    cache_schema, numa_node_schema;

// Whether it is an I/O limit on a device that the mount's I/O passes through.
bool limit_binds(const struct cgroup_limit *limit, const struct mount *mount);

// Whether it caps bytes or operations a second. io.cost and io.latency state no such figure.
static inline bool limit_is_rate(const struct cgroup_limit *limit)
{
    return limit->kind >= LIMIT_READ_BYTES && limit->kind <= LIMIT_WRITE_OPS;
}

// Such as "8 MB/s of writes" or "1.5 CPUs", for the caller to free.
char *limit_describe(const struct cgroup_limit *limit);
