// Settings and evidence of an ingest. A ladder is a run of `step` measurements, lowest rung first,
// and then the `total`, which is its top rung. Each names its rung in `stage`.
#pragma once

#include "model/measurement.h"

// What one receiver saw during one rung. For a read-back, its bytes and requests are those read.
struct ingest_receiver {
    char *peer, *device, *file_system, *engine;
    bool memory_backed, write_cache, buffered;
    double received_bytes, stored_bytes, commits, seconds, settle_seconds;
    double stage_share, commit_share, layout_share, read_share;
    double device_bytes, device_writes, device_flushes;
    double throttle_bytes_per_second, throttle_ops_per_second;
    char *throttle_rule;
    uint64_t cpu_count;
    struct cpu_cost cpu;
};

struct ingest_detail {
    double workload_bytes;
    char *sizes_from, *sample;
    double compressibility;
    struct text_list stages;
    char *layout;
    bool sampled, loopback;

    double floor_seconds, cost_seconds;
    char *costliest;
    struct text_list measurements;

    double acknowledged_bytes, confirmed_bytes, round_trip_ns;
    double failed_objects, corrupt_objects;
    struct latency first_byte_ns;

    char *protocol;
    uint64_t batches, part_bytes;
    double throttled_requests, retries;

    LIST(struct ingest_receiver *) receivers;
};

extern const struct schema ingest_detail_schema, ingest_receiver_schema;
