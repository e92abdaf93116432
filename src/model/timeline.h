// Probes and counters over time, in columns: entry N of every list belongs to sample N. A list may
// be empty or hold NANs. Samples differ in length, since a long run merges those that are alike.
#pragma once

#include "model/machine.h"

#define TIMELINE_CAPACITY 600

enum probe_kind {
    PROBE_ABSENT,
    PROBE_READ,
    PROBE_COMMIT,
    PROBE_ROUND_TRIP,
    PROBE_WAKE_UP,
};

extern const char *const probe_kind_names[];

// A track at a time when nothing was wrong.
struct track_level {
    double typical_ns, wait_ns, queue;
    double ops_per_second, bytes_per_second, victim_bytes_per_second, other_bytes_per_second;
};

// One probe, beside the counters of the device or network under it.
struct track {
    enum probe_kind probe;
    char *target, *device, *measurement;
    struct text_list queues;
    double probe_bytes_per_second, quiet_ns;
    struct track_level baseline;
    struct number_list typical_ns, worst_ns;
    struct number_list wait_ns, queue, ops_per_second, bytes_per_second;
    struct number_list victim_bytes_per_second, other_bytes_per_second;
};

struct throttle_track {
    struct cgroup_limit limit;
    struct number_list share;
};

// A process or cgroup that used a disk or the CPUs. It has entries only where it was among the
// heaviest, so its two lists match each other and not the timeline's.
struct actor {
    int pid;
    char *command, *cgroup, *device;
    struct number_list end_seconds, amounts;
};

struct timeline {
    char *host;
    double started_at, interval_seconds;
    int victim_pid;
    char *victim_command, *victim_cgroup;
    bool processes_hidden, victim_hidden;
    struct number_list end_seconds;
    struct number_list cpu_busy_share, steal_share, cpu_pressure, io_pressure, memory_pressure;
    struct number_list victim_cpu_share, victim_wait_share, retransmits_per_second;
    LIST(struct track *) tracks;
    LIST(struct throttle_track *) throttles;
    LIST(struct actor *) actors;
};

extern const struct schema timeline_schema, track_schema, track_level_schema, throttle_track_schema,
    actor_schema;

static inline bool timeline_has_victim(const struct timeline *timeline)
{
    return timeline->victim_pid >= 0 || timeline->victim_cgroup;
}

// Samples `first` to just before `end`.
struct stretch {
    size_t first, end;
};

// NAN beyond the end of the list.
static inline double column_at(const struct number_list *column, size_t sample)
{
    return sample < column->count ? column->items[sample] : NAN;
}

// Sets a sample of a column, after filling any gap before it with NANs.
void column_set(struct number_list *column, size_t sample, double value);

// Seconds from the start of the timeline to the start of a sample, which may be one past the last.
double timeline_start_of(const struct timeline *timeline, size_t sample);
double timeline_seconds(const struct timeline *timeline, struct stretch stretch);

// The last samples that cover this many seconds, or all of them.
struct stretch timeline_last(const struct timeline *timeline, double seconds);

// Over the samples that are known, each weighted by its length; NAN if there are none.
double timeline_mean(const struct timeline *timeline, const struct number_list *column,
                     struct stretch stretch);
double timeline_max(const struct number_list *column, struct stretch stretch);

// What the actor used in those samples: bytes, or seconds of CPU.
double timeline_amount(const struct timeline *timeline, const struct actor *actor,
                       struct stretch stretch);
