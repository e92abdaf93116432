// One figure, with what was measured and why it can be believed. measurement.c says what each
// field means.
#pragma once

#include "model/latency.h"
#include "model/test.h"

enum resource {
    RESOURCE_ABSENT,
    RESOURCE_DISK,
    RESOURCE_NET,
    RESOURCE_INGEST,
    RESOURCE_APP,
    RESOURCE_SYSTEM,
};

enum direction {
    DIRECTION_ABSENT,
    DIRECTION_READ,
    DIRECTION_WRITE,
    DIRECTION_SEND,
    DIRECTION_RECEIVE,
    DIRECTION_MIXED,
};

enum scope {
    SCOPE_ABSENT,
    SCOPE_TOTAL, // the headline: one for each test, target and direction asked for
    SCOPE_CORE,  // one core alone
    SCOPE_HOST,  // one host, or one ordered pair of hosts
    SCOPE_STEP,  // a rung of a search, ladder or matrix
};

enum trust {
    TRUST_ABSENT,
    TRUST_VERIFIED,
    TRUST_UNVERIFIED,
    TRUST_SUSPECT,
};

// What held a rate down.
enum cause {
    CAUSE_ABSENT,
    CAUSE_DISK,
    CAUSE_NETWORK,
    CAUSE_CPU,
    CAUSE_THROTTLE,    // a cgroup rule
    CAUSE_SYNC,        // waiting for commits
    CAUSE_CONCURRENCY, // too little in flight
    CAUSE_LOAD_GENERATOR,
    CAUSE_LOCAL_PROCESS,
    CAUSE_OUTSIDE,    // beyond this machine; consistent with a neighbour
    CAUSE_LOCK,       // its threads wait for one another, and the holder for no ceiling
    CAUSE_ROUND_TRIP, // one answer after another, far below the link's rate
    CAUSE_METADATA,   // calls on names and inodes
    CAUSE_MEMORY,     // reading again what was evicted, or reclaim
    CAUSE_NONE,
    CAUSE_UNKNOWN,
};

extern const char *const cause_names[];
extern const char *const resource_names[], *const direction_names[], *const scope_names[],
                                                                         *const trust_names[];

struct rate_series {
    double interval_seconds;
    struct number_list bytes_per_second;
};

struct step_down {
    double at_seconds, before_bytes_per_second, after_bytes_per_second;
};

struct cpu_cost {
    double seconds, ns_per_op, ns_per_byte;
    double busiest_share;
    int busiest_cpu;
    double wait_share, interrupt_share, steal_share, others_share, throttled_share;
    double reference_ns;
};

#define KNEE_SHARE 0.95 // of the ceiling; the rest is within a short trial's noise
struct knee {
    uint64_t depth, workers, clients;
    double ops_per_second;
    struct latency latency_ns;
};

struct measurement {
    char *id, *name;
    enum resource resource;
    char *test;
    enum direction direction;
    enum scope scope;
    char *stage;
    char *host, *target, *peer, *engine;
    struct number_list cpus;
    int node;
    uint64_t block_bytes, depth, workers, streams, clients;
    struct text_list searched;
    double offered_ops_per_second, offered_share;
    uint64_t objects, object_bytes, threads, nodes, replicas;

    double started_at, bytes, ops, seconds;
    double bytes_per_second, ops_per_second, peak_ops_per_second, margin;
    struct number_list rounds, rounds_p99_ns;
    double held_seconds, held_bytes, suspended_seconds;
    double cpu_share;
    bool incomplete;
    struct latency latency_ns;
    struct distribution histogram;
    struct rate_series series;
    struct step_down step_down;
    struct knee knee;
    struct cpu_cost cpu;

    enum trust trust;
    char *trust_evidence;
    enum cause limit;
    char *limit_evidence;

    struct disk_detail *disk;
    struct net_detail *net;
    struct ingest_detail *ingest;
    struct source *source;
};

extern const struct schema measurement_schema, cpu_cost_schema;

enum test test_of(const struct measurement *measurement);
enum role role_of(const struct measurement *measurement);

// Drops the histogram and the series, which the many steps of a search do not need.
void measurement_drop_bulk(struct measurement *measurement);

// Whether a stop of the process or the machine took enough of the window to move the figure.
bool measurement_was_suspended(const struct measurement *measurement);

// A finished, unsuspected figure: fit to serve as a ceiling.
bool measurement_is_sound(const struct measurement *measurement);

// Whether both are of the same path or peer, from the same host.
bool measurements_share_target(const struct measurement *a, const struct measurement *b);
