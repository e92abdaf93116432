// Reads and writes blocks of one file or device.
#pragma once

#include "kernels/extents.h"
#include "kernels/kernel.h"
#include "kernels/pages.h"

#define DISK_MAX_DEPTH 4096

enum durability {
    DURABLE_AT_END,    // one sync after the drain, on the clock
    DURABLE_AFTER_END, // the same off the clock, to see what a cache still held
    DURABLE_IN_ROUNDS, // buffered writes count only once a sync has covered them
    DURABLE_EACH,      // a commit: each write is followed by a sync, which is part of its latency
    DURABLE_NEVER,
};

enum disk_side {
    DISK_READS,
    DISK_WRITES,
    DISK_SIDES,
};

// Where one worker works.
struct disk_region {
    int fd;
    uint64_t first_block, blocks; // of the layout
    uint64_t shift_bytes;         // added to each of their offsets
    uint64_t ops;                 // it stops after so many; 0 for no limit
};

// A place in a random order of all the blocks, from which a later run can go on.
struct disk_shuffle {
    uint64_t key, position;
};

struct disk_parameters {
    int fd;
    struct layout layout;
    // One for each worker, each gone through from its start. If NULL, they divide the layout.
    const struct disk_region *regions;
    unsigned depth; // 1 without io_uring, where threads stand in for depth
    unsigned write_percent;
    enum durability durability;
    uint64_t sync_every; // writes between further syncs, which are timed apart; 0 for none
    bool sync_metadata;  // those and a commit's are fsync, and not fdatasync
    int write_flags;     // RWF_SYNC or RWF_DSYNC, on every write
    bool appends;        // a full region's file is emptied, and written afresh
    bool preallocates;   // with its space set aside first, as a database does for its log
    bool sequential;
    bool shuffled;         // a random load takes every block once before it takes any again
    bool once;             // stop at the end of the region and do not wrap round
    bool forget_on_wrap;   // drop the region from the page cache before reading it again
    double ops_per_second; // of all workers, for an open-loop load; 0 for flat out
    // Instead, the most a second for all workers, with latency timed from the issue; 0 for no cap.
    double caps[DISK_SIDES];
    // With a key, shuffled workers share this order. Their regions must then be the same.
    struct disk_shuffle shuffle;
    double round_seconds;
    uint64_t round_blocks; // the most that a worker leaves unsynced in a round
    bool uring, polled, no_op;
    bool blocking; // io_uring submits from its own threads, which may wait for room in a queue
    const int *sqpoll_cpus; // one for each worker, or NULL
};

struct disk_report {
    // Of the whole run, warm-up and drain included.
    _Atomic uint64_t issued, writes, shuffle_position;
    _Atomic bool wrapped;
    _Atomic uint64_t cached_ns;    // with DURABLE_IN_ROUNDS, the time outside the syncs
    _Atomic uint64_t last_sync_ns; // with DURABLE_AFTER_END

    // Of the window: the two sides of a mixed load, and the syncs of `sync_every`.
    struct histogram sides[DISK_SIDES], syncs;
};

// A worker's buffer holds `depth` blocks, this far apart.
static inline size_t disk_slot_bytes(uint64_t block_bytes)
{
    return roundup(block_bytes, 512);
}

// Of one thread. In small pages a large request passes many devices' limit on segments and is
// split, so a disk that is short of IOPS gives half. io_uring takes huge pages as such only if all
// are.
static inline size_t disk_buffer_bytes(uint64_t block_bytes, uint64_t depth)
{
    const size_t bytes = depth * disk_slot_bytes(block_bytes);
    return bytes > HUGE_PAGE_BYTES / 4 ? roundup(bytes, HUGE_PAGE_BYTES) : bytes;
}

extern const struct kernel disk_kernel;
