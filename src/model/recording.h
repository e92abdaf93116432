// What an application and its machine did while it was watched. recording.c says what each field
// means.
#pragma once

#include "model/machine.h"
#include "model/waits.h"

struct thread_wait {
    enum wait_kind kind;
    char *where;
    double seconds;
};

struct thread_record {
    int pid, tid;
    char *name;
    uint64_t count;
    double seconds, running_seconds, waiting_seconds, blocked_seconds, system_share;
    double wakeups, bytes, cpu_ns_per_byte;
    LIST(struct thread_wait *) waits;
};

// Means over a stretch of time: the whole run, or one interval of it.
struct activity {
    double at_seconds, seconds;
    // The application.
    double running_cpus, waiting_cpus, throttled_share, resident_bytes;
    double read_bytes_per_second, write_bytes_per_second;
    double sent_bytes_per_second, received_bytes_per_second;
    // The devices that it used.
    double device_read_bytes_per_second, device_write_bytes_per_second;
    double device_queue, flushes_per_second;
    // The machine.
    double nic_sent_bytes_per_second, nic_received_bytes_per_second, retransmits_per_second;
    double dirty_bytes, available_bytes;
    double busy_share, steal_share, interrupts_per_second, context_switches_per_second;
    double cpu_pressure_share, io_pressure_share, memory_pressure_share;
};

struct mount_use {
    char *path, *type, *directory;
    struct text_list devices;
    double read_weight, write_weight, streamed_bytes, read_ahead_bytes;
    bool direct, synchronous;
};

struct device_use {
    char *name;
    double read_bytes_per_second, write_bytes_per_second, reads_per_second, writes_per_second;
    double flushes_per_second, queue, busy_share;
    double read_ns, write_ns, flush_ns, commits_per_second;
    double own_read_bytes, own_write_bytes, own_reads, own_writes, own_flushes, own_seconds;
};

struct peer_use {
    char *name;
    bool serving, loopback, internal;
    uint64_t connections;
    double seconds, busy_connections, sent_bytes, received_bytes, exchanges, round_trip_ns;
    double unanswered, unanswered_ns, streaming_seconds, backlog_seconds, held_seconds,
        receiver_limited_seconds;
};

struct network_use {
    char *peer;
    uint64_t connections, closed;
    double sent_bytes, received_bytes, loopback_bytes, retransmits, round_trip_ns;
    double unclaimed_sent_bytes, unclaimed_received_bytes;
    double backlog_share, receiver_limited_share;
    bool listening;
    uint64_t unix_clients;
    LIST(struct peer_use *) peers;
};

struct recording {
    char *name, *driver, *measurement;
    int pid, exit_status, signal;
    bool stopped;
    double started_at, seconds, samples, looks, sightings, overhead_share;
    uint64_t allowed_cpus;
    double cpu_seconds, driver_cpu_seconds, runnable_share, computing_share, sleeping_share,
        contenders;
    double read_bytes, reread_bytes, write_bytes, cancelled_bytes, dirty_bytes,
        machine_dirty_growth_bytes;
    double read_call_bytes, write_call_bytes, read_calls, write_calls;
    struct network_use network;
    struct activity overall;
    LIST(struct activity *) intervals;
    LIST(struct thread_record *) threads;
    struct wait_list waits;
    struct tracing *tracing;
    char *untraced;
    LIST(struct mount_use *) mounts;
    LIST(struct device_use *) devices;
    struct cgroup_limit_list limits;
    struct number_list limit_usage;
};

extern const struct schema recording_schema, thread_record_schema, thread_wait_schema,
    activity_schema, mount_use_schema, device_use_schema, peer_use_schema;

// A time of this thread as a share of the run; for a group that ran side by side, of their lives.
double thread_share(const struct recording *recording, const struct thread_record *thread,
                    double seconds);
double thread_wait_seconds(const struct thread_record *thread, enum wait_kind kind);

// The position of the interval that holds this moment; their number if it is yet to end.
size_t recording_interval_at(const struct recording *recording, double seconds);

// NULL if it used no mount of that path, or had no such peer.
const struct mount_use *recording_mount(const struct recording *recording, const char *path);
const struct peer_use *recording_peer(const struct recording *recording, const char *name);

// The mount that it wrote or read most, or NULL.
const struct mount_use *recording_main_mount(const struct recording *recording, bool writing);
