// One target, open for a series of disk runs.
#pragma once

#include "kernels/disk.h"
#include "model/disk_detail.h"
#include "model/result.h"
#include "run/request.h"
#include "run/rounds.h"
#include "run/target.h"

// The order of disk_test_names. The first five are the survey's.
enum disk_test {
    DISK_SEQ_WRITE,
    DISK_SEQ_READ,
    DISK_RAND_READ,
    DISK_RAND_WRITE,
    DISK_COMMIT,
    DISK_RAND_MIXED,
    DISK_LATENCY,
    DISK_FILES,
    DISK_TEST_COUNT,
};

#define DISK_BASIC_TESTS 5

extern const char *const disk_test_names[];

struct disk_traits {
    unsigned write_percent;
    bool sequential;
    bool serial; // one operation at a time is the point of the test
};

extern const struct disk_traits disk_traits[DISK_TEST_COUNT];

// All zeros is direct I/O on the best engine, over a span that is chosen.
struct disk_mode {
    struct target_options target;
    enum engine engine;
    const struct cpu_list *cpus; // NULL or empty to choose
    bool buffered, polled, sqpoll, no_op;
    bool reads_holes; // the loads go where they are told, written or not
};

// What a session has learnt about the caches and burst credit below its target. All zeros is
// nothing learnt. Arrays are by whether the load is sequential.
struct disk_below {
    struct rounds soak;      // the first long write
    bool soaked_again;       // because later writes outran it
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
    double hot_bytes;      // the most that the cache holds, or as near to it as the file could grow
    double cached_rate[2]; // above which reads are more like the cache than like the medium
    bool reread[2];        // reads came back to blocks that the cache may still have held
};

struct disk_session {
    struct disk_mode mode; // with the engine decided
    struct result *result;
    struct target target;
    struct cpu_list cpus; // best first
    struct cgroup_limit_list rules;
    double memory_bytes; // for the buffers of a load that is searched for, or for dirty pages
    struct disk_below below;
    uint64_t queue_depth; // the shortest of its disks' queues; 0 if not known
    bool ring_asked_for;  // by name, or by a mode that needs it
    bool write_back;
    bool filled;  // as much has been written as there was time for
    bool stopped; // by an error, a stall or a signal; the result says which
};

// Returns -1 for a refusal. A target that is full, failing or stalled gives 0, with a finding and
// `stopped`. Close the session in either case. With `no_op`, the path may be NULL.
int disk_session_open(struct disk_session *session, const char *path, const struct disk_mode *mode,
                      struct result *result, struct error *error);
void disk_session_close(struct disk_session *session);

// Stops the session, with an io-error or stalled finding unless a signal was the cause.
// `activity` is a test's name.
void disk_session_stop(struct disk_session *session, const char *activity,
                       const struct error *error);
