// Where an application's threads spent their time. Sampling and tracing fill the same records;
// waits.c says what each field means.
#pragma once

#include "model/measurement.h"

#define OTHER_THREADS "(others)"

enum wait_kind {
    WAIT_ABSENT,
    WAIT_DISK, // for a file's bytes
    WAIT_SYNC, // for a commit: fsync and its kin, or a write to a file that is open with O_SYNC
    WAIT_SEND,
    WAIT_RECEIVE,
    WAIT_EVENTS, // poll, epoll, select, accept or io_uring: it could be for anything
    WAIT_PIPE,
    WAIT_LOCK,
    WAIT_CHILD,
    WAIT_SLEEP,
    WAIT_TERMINAL,
    WAIT_STOPPED,
    WAIT_OTHER,
    WAIT_METADATA,  // for a call on names or inodes: open, stat, rename, close...
    WAIT_FAULT,     // for a page of a mapped file, or of swap
    WAIT_RECLAIM,   // for memory to be freed
    WAIT_WRITEBACK, // held back for having dirtied too much
    WAIT_CPU,       // not blocked: running
    WAIT_RUN_QUEUE, // not blocked: waiting to run
    WAIT_KINDS,
};

extern const char *const wait_kind_names[];

// What tells one record from another. Any text but `group` may be NULL.
struct wait_site {
    char *group;
    enum wait_kind kind;
    char *call, *where, *mount;
    enum direction direction;
    bool serving, loopback, direct;
};

struct wait_queue {
    struct wait_site site;
    double seconds;
};

struct wait_record {
    struct wait_site site;
    double seconds, calls;
    double wall_seconds, idle_seconds, occupied_seconds, samples;
    struct number_list intervals;
    LIST(struct wait_queue *) queues;
};

struct wait_list {
    struct wait_record **items;
    size_t count;
};

struct tracing {
    double events, dropped, cost_share, machine_cost_share, paused_share;
    double processes, calls, commits, creates, opens, name_changes, accepts;
};

extern const struct schema wait_site_schema, wait_queue_schema, wait_record_schema, tracing_schema;

// Such as "for commits", to follow "waits".
const char *wait_kind_phrase(enum wait_kind kind);
