// What trying things on a mount showed. None of these holds a pointer, so that a child process
// can fill them.
#pragma once

#include "model/schema.h"

struct space_trial {
    double total_bytes, free_bytes, total_inodes, free_inodes;
    bool mount_point, read_only, closed, full;
};

struct direct_trial {
    bool refused, misaligned_accepted, writes_use_cache;
    uint64_t alignment_bytes;
    double stated_alignment_bytes, bytes, device_read_bytes, cached_bytes;
};

struct sync_trial {
    double syncs, flushed_syncs, written_syncs, unsent_syncs;
};

struct compression_trial {
    double bytes, random_device_bytes, plain_device_bytes, random_stored_bytes, plain_stored_bytes;
};

enum attempt_end {
    ATTEMPT_ABSENT,
    ATTEMPT_WORKED,
    ATTEMPT_REFUSED,
    ATTEMPT_INEFFECTIVE,
};

struct attempt {
    enum attempt_end end;
    int error_number;
};

struct operations_trial {
    struct attempt overwrite, rename, directory_sync, locking, preallocation;
};

struct damage {
    double blocks, first_offset, bits, source_offset;
};

struct readback_trial {
    double bytes, seconds, device_read_bytes, cached_bytes;
    struct damage flipped, stale, misplaced, torn, foreign;
};

struct mount_trials {
    struct space_trial space;
    struct readback_trial readback;
    struct direct_trial direct;
    struct sync_trial sync;
    struct compression_trial compression;
    struct operations_trial operations;
};

extern const struct schema mount_trials_schema;
