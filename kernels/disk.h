// Reads and writes blocks of one file or device.
#pragma once

#include "kernels/extents.h"
#include "kernels/kernel.h"

#define DISK_MAX_DEPTH 4096

enum durability {
    DURABLE_AT_END,      // one sync after the drain
    DURABLE_IN_ROUNDS,   // buffered writes count only once a sync has covered them
    DURABLE_EACH_DATA,   // each write is followed by fdatasync
    DURABLE_EACH_APPEND, // each worker appends to a file of its own, with fsync
};

struct disk_parameters {
    int fd;
    const int *append_fds; // one for each worker, with DURABLE_EACH_APPEND
    struct layout layout;
    unsigned depth; // 1 without io_uring, where threads stand in for depth
    unsigned write_percent;
    enum durability durability;
    bool sequential;
    bool once;             // stop at the end of the region and do not wrap round
    bool forget_on_wrap;   // drop the region from the page cache before reading it again
    double ops_per_second; // of all workers, for an open-loop load; 0 for flat out
    double round_seconds;
    bool uring, polled, no_op;
    const int *sqpoll_cpus; // one for each worker, or NULL
};

// Of the whole run, warm-up and drain included.
struct disk_report {
    _Atomic uint64_t issued, writes;
    _Atomic bool wrapped;
    _Atomic uint64_t cached_ns; // with DURABLE_IN_ROUNDS, the time outside the syncs
};

// A worker's buffer holds `depth` blocks, this far apart.
static inline size_t disk_slot_bytes(uint64_t block_bytes)
{
    return roundup(block_bytes, 512);
}

extern const struct kernel disk_kernel;
