// Probes and counters over time, in columns: entry N of every list belongs to sample N. A list may
// be empty or hold NANs. Samples differ in length, since a long run merges those that are alike.
#pragma once

#include "model/machine.h"
#include "model/result.h"

#define TIMELINE_CAPACITY 600
// A probe that takes this long is late, whatever the device.
#define LATE_NS 50e6
// What actors can use besides disks and CPUs.
#define DEVICE_NETWORK "network"
#define DEVICE_RAM "memory"

enum probe_kind {
    PROBE_ABSENT, // a device that is only watched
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
    double reads_per_second, writes_per_second, read_bytes_per_second, write_bytes_per_second;
    double read_wait_ns, write_wait_ns;
    double flushes_per_second, flush_share, discards_per_second, discard_share;
};

// One probe, beside the counters of the device or network under it.
struct track {
    enum probe_kind probe;
    char *target, *device, *measurement;
    struct text_list queues, serials;
    char *provider_limit;
    bool behind_cache;
    double probe_bytes_per_second, quiet_ns;
    struct track_level baseline;
    struct number_list typical_ns, worst_ns, late_per_second;
    struct number_list wait_ns, queue, ops_per_second, bytes_per_second;
    struct number_list reads_per_second, writes_per_second, read_bytes_per_second,
        write_bytes_per_second;
    struct number_list read_wait_ns, write_wait_ns;
    struct number_list flushes_per_second, flush_share, flush_ns, discards_per_second,
        discard_share;
    struct number_list victim_bytes_per_second, other_bytes_per_second;
    struct number_list victim_reads_per_second, victim_writes_per_second, victim_flushes_per_second,
        victim_discards_per_second, victim_wait_ns;
    struct number_list over_limit_share;
};

struct throttle_track {
    struct cgroup_limit limit;
    struct number_list share;
};

// A process, a group of small ones or a cgroup that used a resource. It has entries only where it
// was among the heaviest, so its lists match each other and not the timeline's.
struct actor {
    int pid, parent;
    uint64_t processes;
    char *command, *parent_command, *cgroup, *device;
    struct number_list end_seconds, amounts, reads, writes, flushes, discards;
};

// What is asked of a disk. Of any other resource there is only an amount, which is in `bytes`.
struct io_load {
    double bytes, reads, writes, flushes, discards;
};

// Figures that are not known add nothing.
void io_load_add(struct io_load *total, const struct io_load *more, double factor);

// What a load is taken to cost a disk, in small reads, where nothing better is known.
double io_load_weight(const struct io_load *load);

struct timeline {
    char *host;
    double started_at, interval_seconds;
    double tracer_cpu_seconds, tracer_dropped;
    int victim_pid;
    char *victim_command, *victim_cgroup;
    bool processes_hidden, victim_hidden, traced, in_progress;
    struct number_list end_seconds;
    struct number_list cpu_busy_share, steal_share, cpu_pressure, io_pressure, memory_pressure;
    struct number_list victim_cpu_share, victim_wait_share, retransmits_per_second;
    struct number_list victim_blocked_share, victim_faults_per_second, victim_call_bytes_per_second,
        victim_read_bytes_per_second, victim_reread_bytes_per_second;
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

// The first track of each disk is one of these.
static inline bool track_is_disk(const struct track *track)
{
    return track->probe == PROBE_READ || track->probe == PROBE_ABSENT;
}

// The `device` of the actors that compete with it; NULL for the CPUs.
static inline const char *track_resource(const struct track *track)
{
    return track->probe == PROBE_ROUND_TRIP ? DEVICE_NETWORK : track->device;
}

// Samples `first` to just before `end`.
struct stretch {
    size_t first, end;
};

static inline struct stretch timeline_whole(const struct timeline *timeline)
{
    return (struct stretch){0, timeline->end_seconds.count};
}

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

// Sets a column's entry for the last sample, to four digits. A negative value is not known.
void timeline_put(const struct timeline *timeline, struct number_list *column, double value);
double timeline_last_seconds(const struct timeline *timeline);

// What the actor used in those samples, in all.
struct io_load timeline_amount(const struct timeline *timeline, const struct actor *actor,
                               struct stretch stretch);

// The actor that used most of a device, or of the CPUs for NULL; or NULL.
const struct actor *timeline_heaviest(const struct timeline *timeline, const char *device,
                                      struct stretch stretch);

// Whether the result was saved while its recording went on.
bool timelines_in_progress(const struct result *result);

// "tar (pid 812)", "31 dd processes" or "cgroup /backup", for the caller to free.
char *actor_name(const struct actor *actor);
