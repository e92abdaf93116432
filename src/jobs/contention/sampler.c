#include "jobs/contention/sampler.h"

#include "base/text.h"
#include "jobs/contention/attribution.h"
#include "jobs/contention/loads.h"
#include "jobs/contention/throttles.h"
#include "jobs/contention/victim.h"
#include "observe/cgroup_usage.h"
#include "observe/counters.h"
#include "observe/cpu_budget.h"
#include "observe/system.h"

#include <unistd.h>

// Of one core. With the probes and the plain counters, the whole stays under 1%.
#define PROCESS_TABLE_SHARE 0.0015
#define RULES_SHARE 0.0005
#define CGROUPS_SHARE 0.001
#define VICTIM_SHARE 0.0015
// Processes and rules are looked at in every sample for this long after a change, and otherwise
// once in as many samples.
#define ALERT_SAMPLES 4
#define UNNAMED_BYTES_PER_SECOND 100e3

// The disks under one or more tracks.
struct watched_disk {
    const char *device;
    const struct mount *mount;
    struct text_list places;
    struct device_counters counters, moved;
    struct cgroup_traffic_list cgroups;
    double cgroups_read_at;
};

struct sampler {
    struct timeline *timeline;
    const struct cpu_list *cpus;
    LIST(struct watched_disk) disks;
    struct process_table processes;
    struct victim victim;
    struct place_cache *places;
    struct limit_watch limits;
    struct cpu_budget processes_budget, rules_budget, cgroups_budget, victim_budget;
    unsigned samples_since_change, samples_since_disk_change, samples_since_processes;
    double uncounted_change_seconds; // since the first change that no process table has seen

    struct cpu_times *cpu_times;
    struct pressure pressure;
    struct nic_counters nics;
    double retransmits;

    size_t sample;
    double seconds;
};

// Four digits are more than any of these counters can support, and keep the file small.
static void put(const struct sampler *sampler, struct number_list *column, double value)
{
    const double unit = value > 0 ? pow(10, floor(log10(value)) - 3) : 1;
    column_set(column, sampler->sample, value >= 0 ? round(value / unit) * unit : NAN);
}

static bool has_victim(const struct sampler *sampler)
{
    return timeline_has_victim(sampler->timeline);
}

// Whoever changed a disk's load must be found at once, even where a process table is costly.
static enum urgency urgency_of(const struct sampler *sampler)
{
    if (sampler->samples_since_disk_change < 2)
        return URGENCY_HIGH;
    return sampler->samples_since_change < 2 ? URGENCY_SOME : URGENCY_NONE;
}

static const struct cpu_list *watched_cpus(const struct sampler *sampler)
{
    return sampler->victim.cpus.count > 0 ? &sampler->victim.cpus : sampler->cpus;
}

static void find_rules(struct sampler *sampler)
{
    pid_t self = getpid();
    const struct pid_list ourselves = {&self, 1};
    limit_watch_find(&sampler->limits, has_victim(sampler) ? &sampler->victim.tree : &ourselves,
                     true);
}

static void review_processes(struct sampler *sampler)
{
    if (has_victim(sampler))
        victim_update(&sampler->victim, &sampler->processes);
    sampler->timeline->victim_hidden |= sampler->victim.hidden;
    FOR_EACH (entry, sampler->processes.entries)
        sampler->timeline->processes_hidden |= entry->hidden && geteuid() != 0;
}

static void watch_disk(struct sampler *sampler, const char *device, const struct mount *mount)
{
    FOR_EACH (disk, sampler->disks)
        if (text_equal(disk.device, device))
            return;
    struct watched_disk disk = {device, mount, .counters = device_counters_read(&mount->disks)};
    FOR_EACH (name, mount->disks)
        text_list_add(&disk.places, name);
    if (disk.places.count == 0 && mount->path)
        text_list_add(&disk.places, mount->path);
    LIST_PUSH(sampler->disks, disk);
}

struct sampler *sampler_start(struct timeline *timeline, const struct mount_list *mounts,
                              const struct cpu_list *cpus, const struct named_cgroup *cgroup)
{
    struct sampler *sampler = alloc_zeroed(1, sizeof *sampler);
    sampler->timeline = timeline;
    sampler->cpus = cpus;
    sampler->processes_budget.share = PROCESS_TABLE_SHARE;
    sampler->rules_budget.share = RULES_SHARE;
    sampler->cgroups_budget.share = CGROUPS_SHARE;
    sampler->victim_budget.share = VICTIM_SHARE;
    sampler->samples_since_disk_change = ALERT_SAMPLES;
    sampler->samples_since_change = ALERT_SAMPLES - 1; // the first sample gets a process table
    sampler->processes = (struct process_table){.root = MAX(timeline->victim_pid, 0),
                                                .cgroup = cgroup->path ? cgroup : NULL,
                                                .everyone = true,
                                                .release = load_release};
    sampler->places = place_cache_new();
    process_table_start(&sampler->processes);
    loads_update(&sampler->processes, sampler->places, 0);
    review_processes(sampler);
    victim_read_threads(&sampler->victim);
    find_rules(sampler);
    for (size_t i = 0; i < timeline->tracks.count; i++)
        if (mounts->items[i])
            watch_disk(sampler, timeline->tracks.items[i]->device, mounts->items[i]);
    sampler->cpu_times = alloc_zeroed(MAX_CPUS, sizeof *sampler->cpu_times);
    cpu_times_read(sampler->cpu_times, MAX_CPUS);
    sampler->pressure = pressure_read();
    sampler->nics = nic_counters_read(0, NULL);
    sampler->retransmits = segment_counters_read(0).retransmitted;
    return sampler;
}

static void sample_cpus(struct sampler *sampler)
{
    struct timeline *timeline = sampler->timeline;
    const struct cpu_list *cpus = watched_cpus(sampler);
    struct cpu_times *now = alloc_zeroed(MAX_CPUS, sizeof *now);
    cpu_times_read(now, MAX_CPUS);
    const struct cpu_times spent = cpu_times_over(cpus, now, sampler->cpu_times);
    const double all = cpu_granted_seconds(&spent) + spent.steal;
    free(sampler->cpu_times);
    sampler->cpu_times = now;
    put(sampler, &timeline->cpu_busy_share, cpu_busy_seconds(&spent) / all);
    put(sampler, &timeline->steal_share, spent.steal / all);
}

static void sample_pressure(struct sampler *sampler)
{
    struct timeline *timeline = sampler->timeline;
    const struct pressure before = sampler->pressure;
    const struct pressure now = sampler->pressure = pressure_read();
    put(sampler, &timeline->cpu_pressure, (now.cpu - before.cpu) / sampler->seconds);
    put(sampler, &timeline->io_pressure, (now.io - before.io) / sampler->seconds);
    put(sampler, &timeline->memory_pressure, (now.memory - before.memory) / sampler->seconds);
}

static void sample_network(struct sampler *sampler)
{
    const double retransmits = segment_counters_read(0).retransmitted;
    put(sampler, &sampler->timeline->retransmits_per_second,
        (retransmits - sampler->retransmits) / sampler->seconds);
    sampler->retransmits = retransmits;
    FOR_EACH (track, sampler->timeline->tracks) {
        if (track->probe != PROBE_ROUND_TRIP)
            continue;
        const struct nic_counters before = sampler->nics;
        const struct nic_counters now = sampler->nics = nic_counters_read(0, NULL);
        put(sampler, &track->bytes_per_second,
            (now.sent_bytes + now.received_bytes - before.sent_bytes - before.received_bytes) /
                sampler->seconds);
        put(sampler, &track->ops_per_second,
            (now.sent_packets + now.received_packets - before.sent_packets -
             before.received_packets) /
                sampler->seconds);
    }
}

static bool holds_victim(const struct sampler *sampler, const char *cgroup)
{
    bool holds = false;
    for (size_t i = 0; !holds && i < sampler->victim.tree.count; i++) {
        char *own = process_cgroup(sampler->victim.tree.items[i]);
        holds = text_equal(own, cgroup);
        free(own);
    }
    return holds;
}

// Without root, other users' processes cannot be read, but their cgroups can.
static void sample_cgroups(struct sampler *sampler, struct watched_disk *disk, double unnamed_bytes)
{
    if (!(unnamed_bytes >= UNNAMED_BYTES_PER_SECOND * sampler->seconds)) {
        cgroup_traffic_free(&disk->cgroups);
        return;
    }
    if (!cpu_budget_begin(&sampler->cgroups_budget, urgency_of(sampler)))
        return;
    const double now = timeline_start_of(sampler->timeline, sampler->sample + 1);
    struct cgroup_traffic_list cgroups = cgroup_traffic_read(&disk->mount->queues);
    FOR_EACH (after, cgroups) {
        FOR_EACH (before, disk->cgroups) {
            const double bytes = after.bytes - before.bytes;
            if (text_equal(after.cgroup, before.cgroup) &&
                bytes / (now - disk->cgroups_read_at) >= unnamed_bytes / sampler->seconds / 4 &&
                !holds_victim(sampler, after.cgroup))
                attribute_to_cgroup(sampler->timeline, disk->device, after.cgroup, bytes);
        }
    }
    cgroup_traffic_free(&disk->cgroups);
    disk->cgroups = cgroups;
    disk->cgroups_read_at = now;
    cpu_budget_end(&sampler->cgroups_budget);
}

static double probe_bytes(const struct sampler *sampler, const char *device, enum probe_kind probe)
{
    double bytes = 0;
    FOR_EACH (track, sampler->timeline->tracks)
        if (track->probe == probe && text_equal(track->device, device))
            bytes += track->probe_bytes_per_second * sampler->seconds;
    return bytes;
}

static void put_device(const struct sampler *sampler, struct track *track,
                       const struct device_counters *moved)
{
    const double ops = moved->reads + moved->writes;
    // Time in the queue is booked only when a request completes, so a stall shows as none.
    const double queue = ops == 0 ? moved->in_flight : moved->queue_seconds / sampler->seconds;
    put(sampler, &track->queue, queue);
    put(sampler, &track->wait_ns,
        ops > 0 ? (moved->read_seconds + moved->write_seconds) * 1e9 / ops : NAN);
    put(sampler, &track->ops_per_second, ops / sampler->seconds);
    put(sampler, &track->bytes_per_second,
        (moved->read_bytes + moved->write_bytes) / sampler->seconds);
}

static void sample_device(const struct sampler *sampler, struct watched_disk *disk)
{
    const struct device_counters now = device_counters_read(&disk->mount->disks);
    disk->moved = device_counters_since(&now, &disk->counters);
    disk->counters = now;
    FOR_EACH (track, sampler->timeline->tracks)
        if (text_equal(track->device, disk->device))
            put_device(sampler, track, &disk->moved);
}

static void sample_users(struct sampler *sampler, struct watched_disk *disk)
{
    const struct disk_traffic traffic = {
        disk->device, &disk->places,
        disk->moved.read_bytes - probe_bytes(sampler, disk->device, PROBE_READ),
        disk->moved.write_bytes - probe_bytes(sampler, disk->device, PROBE_COMMIT)};
    const struct attribution found =
        attribute_disk(sampler->timeline, &sampler->processes, &traffic);
    const double others =
        fmax(traffic.read_bytes + traffic.write_bytes - found.victim_bytes, found.named_bytes);
    sample_cgroups(sampler, disk, others - found.named_bytes >= others / 2 ? others : 0);

    FOR_EACH (track, sampler->timeline->tracks) {
        if (!text_equal(track->device, disk->device))
            continue;

        put(sampler, &track->other_bytes_per_second, others / sampler->seconds);
        if (has_victim(sampler) && !sampler->victim.hidden)
            put(sampler, &track->victim_bytes_per_second, found.victim_bytes / sampler->seconds);
    }
}

static bool stepped(const struct sampler *sampler, const struct number_list *column, double least)
{
    const double now = column_at(column, sampler->sample);
    const double before = column_at(column, sampler->sample - 1);
    return fabs(now - before) >= least && fmax(now, before) >= 1.5 * fmin(now, before);
}

static bool disks_changed(const struct sampler *sampler)
{
    FOR_EACH (track, sampler->timeline->tracks)
        if (track->device && (stepped(sampler, &track->typical_ns, 200e3) ||
                              stepped(sampler, &track->bytes_per_second, UNNAMED_BYTES_PER_SECOND)))
            return true;
    return false;
}

// Wake-ups are left out: on busy CPUs they vary all the time, and would use up the allowance.
static bool cpus_changed(const struct sampler *sampler)
{
    return stepped(sampler, &sampler->timeline->victim_wait_share, 0.1) ||
           stepped(sampler, &sampler->timeline->cpu_busy_share, 0.4);
}

// Between one process table and the next, its rates stand in.
static bool read_processes_if_due(struct sampler *sampler)
{
    sampler->samples_since_disk_change =
        disks_changed(sampler) ? 0 : sampler->samples_since_disk_change + 1;
    const bool changed = sampler->samples_since_disk_change == 0 || cpus_changed(sampler);
    sampler->samples_since_change = changed ? 0 : sampler->samples_since_change + 1;
    sampler->samples_since_processes++;
    if (changed || sampler->uncounted_change_seconds > 0)
        sampler->uncounted_change_seconds += sampler->seconds;
    if ((sampler->samples_since_change > ALERT_SAMPLES &&
         sampler->samples_since_processes < ALERT_SAMPLES) ||
        !cpu_budget_begin(&sampler->processes_budget, urgency_of(sampler)))
        return false;
    process_table_read(&sampler->processes);
    loads_update(&sampler->processes, sampler->places, sampler->uncounted_change_seconds);
    sampler->uncounted_change_seconds = 0;
    review_processes(sampler);
    cpu_budget_end(&sampler->processes_budget);
    sampler->samples_since_processes = 0;
    return true;
}

static void sample_victim(struct sampler *sampler)
{
    if (cpu_budget_begin(&sampler->victim_budget, URGENCY_NONE)) {
        victim_read_threads(&sampler->victim);
        cpu_budget_end(&sampler->victim_budget);
    }
    put(sampler, &sampler->timeline->victim_wait_share, sampler->victim.wait_share);
}

void sampler_take(struct sampler *sampler)
{
    sampler->sample = sampler->timeline->end_seconds.count - 1;
    sampler->seconds =
        timeline_seconds(sampler->timeline, (struct stretch){sampler->sample, sampler->sample + 1});
    for (size_t i = 0; i < sampler->disks.count; i++)
        sample_device(sampler, &sampler->disks.items[i]);
    throttles_sample(&sampler->limits, sampler->timeline);
    if (has_victim(sampler))
        sample_victim(sampler);
    sample_cpus(sampler);
    const bool counted = read_processes_if_due(sampler);
    // An error in the victim's own share would pass for someone else's load.
    if (!counted && has_victim(sampler) &&
        cpu_budget_begin(&sampler->victim_budget, URGENCY_SOME)) {
        process_table_read_subject(&sampler->processes);
        loads_update(&sampler->processes, sampler->places, 0);
        victim_update(&sampler->victim, &sampler->processes);
        cpu_budget_end(&sampler->victim_budget);
    }
    for (size_t i = 0; i < sampler->disks.count; i++)
        sample_users(sampler, &sampler->disks.items[i]);
    // Nobody need be named while there is CPU to spare.
    if (column_at(&sampler->timeline->cpu_busy_share, sampler->sample) >= 0.5 ||
        sampler->victim.wait_share >= 0.05)
        attribute_cpus(sampler->timeline, &sampler->processes, watched_cpus(sampler));
    if (has_victim(sampler))
        put(sampler, &sampler->timeline->victim_cpu_share, sampler->victim.cpu_share);
    sample_pressure(sampler);
    sample_network(sampler);
    if (counted && cpu_budget_begin(&sampler->rules_budget, urgency_of(sampler))) {
        find_rules(sampler);
        cpu_budget_end(&sampler->rules_budget);
    }
}

bool sampler_victim_gone(const struct sampler *sampler)
{
    return sampler->processes.root && sampler->victim.tree.count == 0;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    FOR_EACH (disk, sampler->disks) {
        text_list_free(&disk.places);
        cgroup_traffic_free(&disk.cgroups);
    }
    free(sampler->disks.items);
    process_table_free(&sampler->processes);
    victim_free(&sampler->victim);
    limit_watch_free(&sampler->limits);
    place_cache_free(sampler->places);
    free(sampler->cpu_times);
    free(sampler);
}
