#include "model/timeline.h"

#include "base/text.h"

// A disk that does 3,000 small requests a second moves 125 to 250 MB/s, a small write costs a
// mirror or parity set several reads, and flushes and discards take milliseconds.
#define BYTES_PER_READ 65536.0
#define READS_PER_WRITE 3.0
#define READS_PER_FLUSH 10.0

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
    FIELD(reads_per_second, FIGURE, "Reads at the top of the stack, without mirrors and parity."),
    FIELD(writes_per_second, FIGURE, "Writes there."),
    FIELD(read_bytes_per_second, FIGURE, "The bytes of those reads."),
    FIELD(write_bytes_per_second, FIGURE, "The bytes of those writes."),
    FIELD(read_wait_ns, FIGURE, "The mean time of one of those reads."),
    FIELD(write_wait_ns, FIGURE, "The mean time of one of those writes."),
    FIELD(flushes_per_second, FIGURE, "Cache flushes."),
    FIELD(flush_share, FIGURE, "The time that they took, each second."),
    FIELD(discards_per_second, FIGURE, "Discards."),
    FIELD(discard_share, FIGURE, "The time that they took, each second."),
};
DEFINE_SCHEMA(track_level);
#undef SCHEMA_OF

#define SCHEMA_OF struct track
static const struct field track_fields[] = {
    FIELD(probe, CHOICE, "What was timed; absent with --passive.", .choices = probe_kind_names),
    FIELD(target, TEXT, "The directory or peer, as written.", .privacy = PRIVATE_NAME),
    FIELD(device, TEXT, "The disks under the directory, or else its file system's type."),
    FIELD(measurement, TEXT, "The id of the measurement that holds all of the probe's latencies."),
    FIELD(queues, TEXTS, "The devices on which a cgroup rule would bind this directory."),
    FIELD(serials, TEXTS, "The serial numbers of its disks.", .privacy = PRIVATE_NAME),
    FIELD(provider_limit, TEXT, "The provider's limit that was last reported as exceeded."),
    FIELD(behind_cache, FLAG, "A cache answers the probe's reads, so each turn also writes."),
    FIELD(probe_bytes_per_second, FIGURE, "The load that the probe itself offers."),
    FIELD(quiet_ns, FIGURE, "The latency against which episodes were judged."),
    FIELD(baseline, PART, "The same track in --baseline.", .schema = &track_level_schema),
    FIELD(
        typical_ns, FIGURES,
        "The median latency in each sample, or the mean for wake-ups. A wait in progress counts."),
    FIELD(worst_ns, FIGURES, "The longest latency.", .joining = JOIN_LARGEST),
    FIELD(late_per_second, FIGURES, "Probes that took over 50 ms."),
    FIELD(wait_ns, FIGURES, "The mean time of a request at the device, from its counters."),
    FIELD(queue, FIGURES, "The mean number of requests in flight there."),
    FIELD(ops_per_second, FIGURES, "Requests that the device completed, or packets."),
    FIELD(bytes_per_second, FIGURES, "Bytes that the device or the network interfaces moved."),
    FIELD(victim_bytes_per_second, FIGURES, "The victim's part of those."),
    FIELD(other_bytes_per_second, FIGURES, "The part that was neither the victim's nor a probe's."),
    FIELD(reads_per_second, FIGURES, "Reads at the top of the stack, without mirrors and parity."),
    FIELD(writes_per_second, FIGURES, "Writes there."),
    FIELD(read_bytes_per_second, FIGURES, "The bytes of those reads."),
    FIELD(write_bytes_per_second, FIGURES, "The bytes of those writes."),
    FIELD(read_wait_ns, FIGURES, "The mean time of one of those reads."),
    FIELD(write_wait_ns, FIGURES, "The mean time of one of those writes."),
    FIELD(flushes_per_second, FIGURES, "Cache flushes."),
    FIELD(flush_share, FIGURES, "The time that they took, each second."),
    FIELD(discards_per_second, FIGURES, "Discards."),
    FIELD(discard_share, FIGURES, "The time that they took, each second."),
    FIELD(flush_ns, FIGURES, "The mean time of a flush."),
    FIELD(victim_reads_per_second, FIGURES,
          "The victim's reads; an estimate unless it was traced."),
    FIELD(victim_writes_per_second, FIGURES, "Its writes."),
    FIELD(victim_flushes_per_second, FIGURES, "Its flushes."),
    FIELD(victim_discards_per_second, FIGURES, "Its discards."),
    FIELD(victim_wait_ns, FIGURES, "The mean time of its own requests, when traced."),
    FIELD(over_limit_share, FIGURES,
          "The time for which the provider reported a limit as exceeded."),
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
    FIELD(pid, INDEX, "The process, or one of the group; absent for a whole cgroup."),
    FIELD(processes, SETTING, "For a group of small processes, the most in any sample."),
    FIELD(parent, INDEX, "Its parent."),
    FIELD(parent_command, TEXT, "The parent's name.", .privacy = PRIVATE_COMMAND),
    FIELD(command, TEXT, "Its name; absent for a group of several names.",
          .privacy = PRIVATE_COMMAND),
    FIELD(cgroup, TEXT, "Its cgroup.", .privacy = PRIVATE_PATH),
    FIELD(device, TEXT, "The track's device that it used, network or memory; absent for the CPUs."),
    FIELD(end_seconds, FIGURES, "The ends of the samples in which it was among the heaviest."),
    FIELD(amounts, FIGURES, "Its bytes, or its seconds of CPU, in each of those."),
    FIELD(reads, FIGURES, "Its reads in each; an estimate unless it was traced."),
    FIELD(writes, FIGURES, "Its writes."),
    FIELD(flushes, FIGURES, "Its flushes."),
    FIELD(discards, FIGURES, "Its discards."),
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
    FIELD(traced, FLAG, "The tracer counted each process's requests."),
    FIELD(tracer_cpu_seconds, FIGURE, "Its time in the kernel, over all cores; an estimate."),
    FIELD(tracer_dropped, FIGURE, "The events that it had no room for."),
    FIELD(in_progress, FLAG, "The recording went on after this was saved."),
    FIELD(end_seconds, FIGURES, "When each sample ended; it began where the one before ended.",
          .joining = JOIN_LATEST),
    FIELD(cpu_busy_share, FIGURES, "The busy part of the CPUs that the victim or ioceil may use."),
    FIELD(steal_share, FIGURES, "The part of them that the hypervisor withheld."),
    FIELD(cpu_pressure, FIGURES, "The part of the time in which some task waited on a run queue."),
    FIELD(io_pressure, FIGURES, "The part in which some task waited for I/O."),
    FIELD(memory_pressure, FIGURES, "The part in which some task waited for memory."),
    FIELD(victim_cpu_share, FIGURES, "The CPUs that the victim and its children used."),
    FIELD(victim_wait_share, FIGURES, "Run-queue wait of their most delayed thread."),
    FIELD(victim_blocked_share, FIGURES,
          "How often one of their threads was found waiting for I/O."),
    FIELD(victim_faults_per_second, FIGURES, "Their major page faults."),
    FIELD(victim_call_bytes_per_second, FIGURES,
          "Bytes through their read calls, from the cache or not."),
    FIELD(victim_read_bytes_per_second, FIGURES, "What they read from any storage."),
    FIELD(victim_reread_bytes_per_second, FIGURES,
          "What they read again after it was evicted; an estimate."),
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

void timeline_put(const struct timeline *timeline, struct number_list *column, double value)
{
    // Four digits are more than any of these counters can support, and keep the file small.
    const double unit = value > 0 ? pow(10, floor(log10(value)) - 3) : 1;
    column_set(column, timeline->end_seconds.count - 1,
               value >= 0 && isfinite(value) ? round(value / unit) * unit : NAN);
}

double timeline_last_seconds(const struct timeline *timeline)
{
    const size_t count = timeline->end_seconds.count;
    return timeline_seconds(timeline, (struct stretch){count - 1, count});
}

void io_load_add(struct io_load *total, const struct io_load *more, double factor)
{
    total->bytes += fmax(more->bytes, 0) * factor;
    total->reads += fmax(more->reads, 0) * factor;
    total->writes += fmax(more->writes, 0) * factor;
    total->flushes += fmax(more->flushes, 0) * factor;
    total->discards += fmax(more->discards, 0) * factor;
}

double io_load_weight(const struct io_load *load)
{
    return load->bytes / BYTES_PER_READ + load->reads + READS_PER_WRITE * load->writes +
           READS_PER_FLUSH * (load->flushes + load->discards);
}

struct io_load timeline_amount(const struct timeline *timeline, const struct actor *actor,
                               struct stretch stretch)
{
    const double from = timeline_start_of(timeline, stretch.first);
    const double to = timeline_start_of(timeline, stretch.end);
    size_t first = 0;
    for (size_t end = actor->end_seconds.count; first < end;) {
        const size_t middle = (first + end) / 2;
        if (actor->end_seconds.items[middle] > from)
            end = middle;
        else
            first = middle + 1;
    }
    struct io_load sum = {0};
    for (size_t i = first; column_at(&actor->end_seconds, i) <= to; i++)
        io_load_add(&sum,
                    &(struct io_load){column_at(&actor->amounts, i), column_at(&actor->reads, i),
                                      column_at(&actor->writes, i), column_at(&actor->flushes, i),
                                      column_at(&actor->discards, i)},
                    1);
    return sum;
}

const struct actor *timeline_heaviest(const struct timeline *timeline, const char *device,
                                      struct stretch stretch)
{
    const struct actor *heaviest = NULL;
    double most = 0;
    FOR_EACH (actor, timeline->actors) {
        if (!text_equal(actor->device, device))
            continue;
        const struct io_load load = timeline_amount(timeline, actor, stretch);
        if (io_load_weight(&load) > most) {
            most = io_load_weight(&load);
            heaviest = actor;
        }
    }
    return heaviest;
}

bool timelines_in_progress(const struct result *result)
{
    return result->timelines.count > 0 && result->timelines.items[0]->in_progress;
}

char *actor_name(const struct actor *actor)
{
    if (actor->pid < 0)
        return text_format("cgroup %s", actor->cgroup ? actor->cgroup : "?");
    if (actor->processes < 2 && actor->command)
        return text_format("%s (pid %d)", actor->command, actor->pid);
    if (actor->command)
        return text_format("%llu %s processes", (unsigned long long)actor->processes,
                           actor->command);
    return text_format("the children of %s (pid %d)",
                       actor->parent_command ? actor->parent_command : "?", actor->parent);
}
