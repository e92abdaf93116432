#include "model/timeline.h"

const char *const probe_kind_names[] = {"", "read", "commit", "round-trip", "wake-up", NULL};

#define SCHEMA_OF struct track_level
static const struct field track_level_fields[] = {
    FIELD(typical_ns, FIGURE, "The probe's median latency."),
    FIELD(wait_ns, FIGURE, "The mean time of a request at the device."),
    FIELD(queue, FIGURE, "The mean number of requests in flight there."),
    FIELD(ops_per_second, FIGURE, "Requests that it completed."),
    FIELD(bytes_per_second, FIGURE, "Bytes that it moved."),
    FIELD(victim_bytes_per_second, FIGURE, "The victim's part of those."),
    FIELD(other_bytes_per_second, FIGURE, "The part that was neither the victim's nor a probe's."),
};
DEFINE_SCHEMA(track_level);
#undef SCHEMA_OF

#define SCHEMA_OF struct track
static const struct field track_fields[] = {
    FIELD(probe, CHOICE, "What was timed.", .choices = probe_kind_names),
    FIELD(target, TEXT, "The directory or peer, as written.", .privacy = PRIVATE_NAME),
    FIELD(device, TEXT, "The disks under the directory, or else its file system's type."),
    FIELD(measurement, TEXT, "The id of the measurement that holds all of the probe's latencies."),
    FIELD(queues, TEXTS, "The devices on which a cgroup rule would bind this directory."),
    FIELD(probe_bytes_per_second, FIGURE, "The load that the probe itself offers."),
    FIELD(quiet_ns, FIGURE, "The latency against which episodes were judged."),
    FIELD(baseline, PART, "The same track in --baseline.", .schema = &track_level_schema),
    FIELD(
        typical_ns, FIGURES,
        "The median latency in each sample, or the mean for wake-ups. A wait in progress counts."),
    FIELD(worst_ns, FIGURES, "The longest latency.", .joining = JOIN_LARGEST),
    FIELD(wait_ns, FIGURES, "The mean time of a request at the device, from its counters."),
    FIELD(queue, FIGURES, "The mean number of requests in flight there."),
    FIELD(ops_per_second, FIGURES, "Requests that the device completed, or packets."),
    FIELD(bytes_per_second, FIGURES, "Bytes that the device or the network interfaces moved."),
    FIELD(victim_bytes_per_second, FIGURES, "The victim's part of those."),
    FIELD(other_bytes_per_second, FIGURES, "The part that was neither the victim's nor a probe's."),
};
DEFINE_SCHEMA(track);
#undef SCHEMA_OF

#define SCHEMA_OF struct throttle_track
static const struct field throttle_track_fields[] = {
    FIELD(limit, PART, "A rule on the victim, or else on ioceil.", .schema = &cgroup_limit_schema),
    FIELD(share, FIGURES,
          "In each sample, the part of an I/O limit in use, or of the time lost to a CPU quota."),
};
DEFINE_SCHEMA(throttle_track);
#undef SCHEMA_OF

#define SCHEMA_OF struct actor
static const struct field actor_fields[] = {
    FIELD(pid, INDEX, "The process; absent for a whole cgroup."),
    FIELD(command, TEXT, "Its name.", .privacy = PRIVATE_COMMAND),
    FIELD(cgroup, TEXT, "Its cgroup.", .privacy = PRIVATE_PATH),
    FIELD(device, TEXT, "The track's device that it used; absent for the CPUs."),
    FIELD(end_seconds, FIGURES, "The ends of the samples in which it was among the heaviest."),
    FIELD(amounts, FIGURES, "Its bytes, or its seconds of CPU, in each of those."),
};
DEFINE_SCHEMA(actor);
#undef SCHEMA_OF

#define SCHEMA_OF struct timeline
static const struct field timeline_fields[] = {
    FIELD(host, TEXT, "Where it was recorded.", .privacy = PRIVATE_HOST),
    FIELD(started_at, MOMENT, "The start of the first sample, in seconds since 1970."),
    FIELD(interval_seconds, FIGURE, "The length of a sample before any merging."),
    FIELD(victim_pid, INDEX, "The process named by --pid."),
    FIELD(victim_command, TEXT, "Its name.", .privacy = PRIVATE_COMMAND),
    FIELD(victim_cgroup, TEXT, "The cgroup named by --cgroup.", .privacy = PRIVATE_PATH),
    FIELD(processes_hidden, FLAG, "The I/O of some processes could not be read."),
    FIELD(victim_hidden, FLAG, "The victim's I/O could not be read."),
    FIELD(end_seconds, FIGURES, "When each sample ended; it began where the one before ended.",
          .joining = JOIN_LATEST),
    FIELD(cpu_busy_share, FIGURES, "The busy part of the CPUs that the victim or ioceil may use."),
    FIELD(steal_share, FIGURES, "The part of them that the hypervisor withheld."),
    FIELD(cpu_pressure, FIGURES, "The part of the time in which some task waited on a run queue."),
    FIELD(io_pressure, FIGURES, "The part in which some task waited for I/O."),
    FIELD(memory_pressure, FIGURES, "The part in which some task waited for memory."),
    FIELD(victim_cpu_share, FIGURES, "The CPUs that the victim and its children used."),
    FIELD(victim_wait_share, FIGURES, "Run-queue wait of their most delayed thread."),
    FIELD(retransmits_per_second, FIGURES, "TCP segments that this machine sent again."),
    FIELD(tracks, LIST, "The probes.", .schema = &track_schema),
    FIELD(throttles, LIST, "The cgroup rules.", .schema = &throttle_track_schema),
    FIELD(actors, LIST, "Who else used the disks and CPUs.", .schema = &actor_schema),
};
DEFINE_SCHEMA(timeline);

void column_set(struct number_list *column, size_t sample, double value)
{
    if (!known(value) && sample >= column->count)
        return;
    while (column->count <= sample)
        LIST_PUSH(*column, NAN);
    column->items[sample] = value;
}

double timeline_start_of(const struct timeline *timeline, size_t sample)
{
    return sample == 0 ? 0 : column_at(&timeline->end_seconds, sample - 1);
}

double timeline_seconds(const struct timeline *timeline, struct stretch stretch)
{
    return timeline_start_of(timeline, stretch.end) - timeline_start_of(timeline, stretch.first);
}

struct stretch timeline_last(const struct timeline *timeline, double seconds)
{
    struct stretch last = {timeline->end_seconds.count, timeline->end_seconds.count};
    // Samples end a little off their schedule.
    const double slack = known(timeline->interval_seconds) ? timeline->interval_seconds / 2 : 0;
    while (last.first > 0 &&
           (last.first == last.end || timeline_seconds(timeline, last) < seconds - slack))
        last.first--;
    return last;
}

double timeline_mean(const struct timeline *timeline, const struct number_list *column,
                     struct stretch stretch)
{
    double sum = 0;
    double seconds = 0;
    for (size_t i = stretch.first; i < MIN(stretch.end, column->count); i++) {
        const double length = timeline_seconds(timeline, (struct stretch){i, i + 1});
        if (known(column->items[i]) && length > 0) {
            sum += column->items[i] * length;
            seconds += length;
        }
    }
    return seconds > 0 ? sum / seconds : NAN;
}

double timeline_max(const struct number_list *column, struct stretch stretch)
{
    double most = NAN;
    for (size_t i = stretch.first; i < MIN(stretch.end, column->count); i++)
        most = fmax(most, column->items[i]);
    return most;
}

double timeline_amount(const struct timeline *timeline, const struct actor *actor,
                       struct stretch stretch)
{
    const double from = timeline_start_of(timeline, stretch.first);
    const double to = timeline_start_of(timeline, stretch.end);
    double sum = 0;
    for (size_t i = 0; i < MIN(actor->end_seconds.count, actor->amounts.count); i++) {
        const double end = actor->end_seconds.items[i];
        if (end > from && end <= to && known(actor->amounts.items[i]))
            sum += actor->amounts.items[i];
    }
    return sum;
}
