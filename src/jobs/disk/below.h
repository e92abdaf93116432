// What a session has learnt about the caches and burst credit below its target.
#pragma once

#include "kernels/disk.h"
#include "model/disk_detail.h"
#include "run/rounds.h"

// All zeros is nothing learnt. Arrays are by whether the load is sequential.
struct disk_below {
    struct rounds soak;      // the first long write
    double ramp_rate;        // of the short writes that led up to it
    double flush_seconds;    // what a sync costs with next to nothing to write
    double syncing_share[2]; // of the latest round of writes
    bool overwriting;        // the new space is used up

    bool refills;        // speed comes back after a rest, so a figure's load must not be broken
    double held_rate[2]; // the best that outlasted a burst, in bytes a second; or 0
    struct cache_below *write_cache;
    bool backlogged;     // small writes may have queued up in a cache, for no one knows how long
    uint64_t drained_ns; // when that will be empty again

    struct cache_below *read_cache; // once one has been looked for
    struct extents recency;         // of all that is written, but for `cold`
    struct extents cold;            // kept for random reads, if a read cache can be passed
    struct disk_shuffle shuffle;    // how far they have come
    double read_bytes[2];
    double cached_rate[2]; // above which reads are more like the cache than like the medium
    bool reread[2];        // reads came back to blocks that the cache may still have held
};
