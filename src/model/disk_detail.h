// Settings and evidence of a disk test. disk_detail.c says what each field means.
#pragma once

#include "model/latency.h"
#include "model/machine.h"

enum commit_shape {
    COMMIT_ABSENT,
    COMMIT_APPEND,
    COMMIT_OVERWRITE,
};

enum disk_bound {
    BOUND_ABSENT,
    BOUND_IOPS,
    BOUND_BANDWIDTH,
};

extern const char *const commit_shape_names[];

// Over the whole run, with its warm-up and drain, so that nothing is in flight at either end.
struct disk_counters {
    double seconds, issued_ops, issued_read_bytes, issued_write_bytes;
    double device_read_bytes, device_write_bytes, device_reads, device_writes, flushes;
    double process_read_bytes, neighbour_bytes, over_limit_seconds, process_write_bytes;
};

// From the counters of an NFS mount.
struct server_use {
    double requests, retransmissions;
    double round_trip_ns, client_ns, round_trip_share;
};

enum cache_sign {
    CACHE_NONE_SEEN,
    CACHE_OLDEST_BLOCKS,
    CACHE_SECOND_READ,
    CACHE_SLOW_WRITES,
    CACHE_DEVICE_BLOCKS,
    CACHE_ABSORBED_WRITES,
};

struct cache_below {
    enum cache_sign sign;
    bool passed, device_read;
    uint64_t block_bytes;
    double bytes_per_second, medium_bytes_per_second;
    double least_bytes, most_bytes, checked_bytes;
    struct number_list working_set_bytes, working_set_bytes_per_second;
};

// One kind of operation within a load.
struct disk_operations {
    double ops_per_second, bytes_per_second;
    struct latency latency_ns;
    struct distribution histogram;
};

struct disk_detail {
    char *mount, *device, *file_system;
    int device_node;
    bool buffered, polled, sqpoll, no_op;
    enum commit_shape commit;
    uint64_t read_percent;
    double write_share, span_bytes;
    struct disk_operations *reads, *writes, *syncs;
    bool wrapped;
    double sync_seconds, unsynced_bytes_per_second, longest_pause_seconds;

    struct disk_counters counters;
    double cached_share, achieved_depth, device_depth, bottom_depth;
    struct server_use server;
    char *layer_thread;
    double layer_thread_share, cost_share;
    bool memory_backed, direct_refused, unwritten, compressed, write_back, drops_syncs;

    struct cache_below *cache;

    struct cgroup_limit_list rules;
    double deeper_gain, wider_gain, block_exponent, tool_share;
    enum disk_bound bound;
    struct cgroup_limit *throttle;
    char *provider_limit;
};

extern const struct schema disk_detail_schema, disk_counters_schema, disk_operations_schema,
    cache_below_schema;

// Whether the figure is a cache's: one was seen, and the load did not get behind it.
bool disk_is_cached(const struct disk_detail *disk);
