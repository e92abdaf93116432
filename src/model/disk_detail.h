// Settings and evidence of a disk test. disk_detail.c says what each field means.
#pragma once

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
    double process_read_bytes, neighbour_bytes;
};

struct disk_detail {
    char *mount, *device, *file_system;
    int device_node;
    bool buffered, polled, sqpoll, no_op;
    enum commit_shape commit;
    double write_share, span_bytes;
    bool wrapped;
    double sync_seconds, unsynced_bytes_per_second, longest_pause_seconds;

    struct disk_counters counters;
    double cached_share, achieved_depth, device_depth;
    bool memory_backed, direct_refused, unwritten, compressed, write_back;

    struct cgroup_limit_list rules;
    double deeper_gain, wider_gain, block_exponent, tool_share;
    enum disk_bound bound;
    struct cgroup_limit *throttle;
};

extern const struct schema disk_detail_schema;
