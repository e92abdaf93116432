#include "jobs/contention/sampler.h"

#include "jobs/contention/attribution.h"
#include "jobs/contention/disk_watch.h"
#include "jobs/contention/link_watch.h"
#include "jobs/contention/loads.h"
#include "jobs/contention/victim.h"
#include "observe/counters.h"
#include "observe/cpu_budget.h"
#include "observe/system.h"

#include <unistd.h>

// Of one core. With the probes and the plain counters, the whole stays under 1%.
#define PROCESS_TABLE_SHARE 0.0015
#define RULES_SHARE 0.0005
#define VICTIM_SHARE 0.0015
// Processes and rules are looked at in every sample for this long after a change, and otherwise
// once in as many samples.
#define ALERT_SAMPLES 4
#define NOTABLE_BYTES_PER_SECOND 100e3
#define NOTABLE_REQUESTS_PER_SECOND 50.0
#define NOTABLE_CPU_SHARE 0.025
#define MAX_THROTTLES 16

struct cpu_level {
    double victim_wait_share, busy_share;
};

struct sampler {
    struct timeline *timeline;
    const struct cpu_list *cpus;
    struct disk_watch *disks;
    struct link_watch *link;
    struct process_table processes;
    struct victim victim;
    struct place_cache *places;
    struct limit_watch limits;
    struct cpu_budget processes_budget, rules_budget, victim_budget;
    unsigned samples_since_change, samples_since_processes;
    double uncounted_change_seconds; // since the first change that no process table has seen
    struct cpu_level cpus_at_table;

    struct cpu_times *cpu_times;
    struct pressure pressure;
    double retransmits;

    size_t sample;
    double seconds;
};

static const struct cpu_list *watched_cpus(const struct sampler *sampler)
{
    return sampler->victim.cpus.count > 0 ? &sampler->victim.cpus : sampler->cpus;
}

static void find_rules(struct sampler *sampler)
{
    pid_t self = getpid();
    const struct pid_list ourselves = {&self, 1};
    limit_watch_find(&sampler->limits,
                     timeline_has_victim(sampler->timeline) ? &sampler->victim.tree : &ourselves,
                     true);
}

static void review_processes(struct sampler *sampler)
{
    if (timeline_has_victim(sampler->timeline))
        victim_update(&sampler->victim, &sampler->processes);
    sampler->timeline->victim_hidden |= sampler->victim.hidden;
    FOR_EACH (entry, sampler->processes.entries)
        sampler->timeline->processes_hidden |= entry->hidden && geteuid() != 0;
}

struct sampler *sampler_start(struct timeline *timeline, const struct mount_list *mounts,
                              const struct cpu_list *cpus, const struct named_cgroup *cgroup,
                              struct tracer *tracer)
{
    struct sampler *sampler = alloc_zeroed(1, sizeof *sampler);
    sampler->timeline = timeline;
    sampler->cpus = cpus;
    sampler->processes_budget.share = PROCESS_TABLE_SHARE;
    sampler->rules_budget.share = RULES_SHARE;
    sampler->victim_budget.share = VICTIM_SHARE;
    sampler->samples_since_change = ALERT_SAMPLES - 1; // the first sample gets a process table
    sampler->processes = (struct process_table){.root = MAX(timeline->victim_pid, 0),
                                                .cgroup = cgroup->path ? cgroup : NULL,
                                                .everyone = true,
                                                .release = load_release};
    process_table_start(&sampler->processes);
    loads_update(&sampler->processes, sampler->places, 0);
    review_processes(sampler);
    victim_read_threads(&sampler->victim);
    find_rules(sampler);
    sampler->disks = disk_watch_start(timeline, mounts, tracer);
    sampler->places = disk_watch_is_traced(sampler->disks) ? NULL : place_cache_new();
    sampler->link = link_watch_start(timeline);
    sampler->cpu_times = alloc_zeroed(MAX_CPUS, sizeof *sampler->cpu_times);
    cpu_times_read(sampler->cpu_times, MAX_CPUS);
    sampler->pressure = pressure_read();
    sampler->retransmits = segment_counters_read(0).retransmitted;
    return sampler;
}

static bool concerns_us(const struct timeline *timeline, const struct cgroup_limit *limit)
{
    FOR_EACH (track, timeline->tracks)
        if (limit->device && text_list_has(&track->queues, limit->device))
            return true;
    return limit->kind == LIMIT_CPU;
}

// Where limits are retuned all day, a lapsed one gives up its place: the one that bound least.
static struct throttle_track *make_room(struct timeline *timeline)
{
    if (timeline->throttles.count < MAX_THROTTLES)
        return schema_append(&throttle_track_schema, &timeline->throttles);
    struct throttle_track *weakest = NULL;
    double least = INFINITY;
    FOR_EACH (track, timeline->throttles) {
        const struct number_list *share = &track->share;
        const double peak = fmax(timeline_max(share, (struct stretch){0, share->count}), 0);
        if (share->count + 1 < timeline->end_seconds.count && peak < least) {
            least = peak;
            weakest = track;
        }
    }
    if (weakest)
        schema_clear(&throttle_track_schema, weakest);
    return weakest;
}

static struct throttle_track *track_of(struct timeline *timeline, const struct cgroup_limit *limit)
{
    FOR_EACH (track, timeline->throttles)
        if (limit_equal(&track->limit, limit))
            return track;
    struct throttle_track *track = make_room(timeline);
    if (track) {
        struct cgroup_limit *copy = schema_copy(&cgroup_limit_schema, limit);
        track->limit = *copy;
        free(copy);
    }
    return track;
}

// How much was used of each cgroup limit that concerns the CPUs or a track's device.
static void sample_throttles(struct limit_watch *watch, struct timeline *timeline)
{
    const size_t sample = timeline->end_seconds.count - 1;
    const double seconds = timeline_last_seconds(timeline);
    limit_watch_read(watch);
    FOR_EACH (followed, watch->limits) {
        const struct cgroup_limit *limit = followed.limit;
        struct throttle_track *track =
            concerns_us(timeline, limit) ? track_of(timeline, limit) : NULL;
        const double rate = followed.used / seconds;
        // Throttled time is summed over the CPUs, so it can exceed the time that passed.
        const double share = limit->kind == LIMIT_CPU ? MIN(rate, 1) : rate / limit->value;
        if (track && known(rate))
            column_set(&track->share, sample, round(share * 1e3) / 1e3);
    }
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
    timeline_put(timeline, &timeline->cpu_busy_share, cpu_busy_seconds(&spent) / all);
    timeline_put(timeline, &timeline->steal_share, spent.steal / all);
}

static void sample_pressure(struct sampler *sampler)
{
    struct timeline *timeline = sampler->timeline;
    const struct pressure before = sampler->pressure;
    const struct pressure now = sampler->pressure = pressure_read();
    timeline_put(timeline, &timeline->cpu_pressure, (now.cpu - before.cpu) / sampler->seconds);
    timeline_put(timeline, &timeline->io_pressure, (now.io - before.io) / sampler->seconds);
    timeline_put(timeline, &timeline->memory_pressure,
                 (now.memory - before.memory) / sampler->seconds);
}

static void sample_network(struct sampler *sampler)
{
    const double retransmits = segment_counters_read(0).retransmitted;
    timeline_put(sampler->timeline, &sampler->timeline->retransmits_per_second,
                 (retransmits - sampler->retransmits) / sampler->seconds);
    sampler->retransmits = retransmits;
    link_watch_sample(sampler->link, &sampler->processes);
}

static bool differ(double a, double b, double least)
{
    return fabs(a - b) >= least && fmax(a, b) >= 1.5 * fmin(a, b);
}

static bool stepped(const struct sampler *sampler, const struct number_list *column, double least)
{
    return differ(column_at(column, sampler->sample), column_at(column, sampler->sample - 1),
                  least);
}

static bool loads_changed(const struct sampler *sampler)
{
    FOR_EACH (track, sampler->timeline->tracks)
        if (track->device &&
            (stepped(sampler, &track->ops_per_second, NOTABLE_REQUESTS_PER_SECOND) ||
             stepped(sampler, &track->bytes_per_second, NOTABLE_BYTES_PER_SECOND) ||
             stepped(sampler, &track->discards_per_second, 1)))
            return true;
    return false;
}

static struct cpu_level cpu_level_at(const struct timeline *timeline, size_t sample)
{
    return (struct cpu_level){column_at(&timeline->victim_wait_share, sample),
                              column_at(&timeline->cpu_busy_share, sample)};
}

// Wake-ups are left out: on busy CPUs they vary all the time, and would use up the budget.
static bool cpus_differ(const struct sampler *sampler, size_t sample, struct cpu_level other)
{
    const struct cpu_level level = cpu_level_at(sampler->timeline, sample);
    return differ(level.victim_wait_share, other.victim_wait_share, 0.1) ||
           differ(level.busy_share, other.busy_share, 0.4);
}

static bool cpus_changed(const struct sampler *sampler)
{
    return cpus_differ(sampler, sampler->sample,
                       cpu_level_at(sampler->timeline, sampler->sample - 1));
}

// The table's shares of CPU time are out of date once the CPUs have left their level for good.
static bool wants_owner(const struct sampler *sampler)
{
    return disk_watch_wants_owner(sampler->disks) || link_watch_wants_owner(sampler->link) ||
           (sampler->samples_since_processes > 1 &&
            cpus_differ(sampler, sampler->sample, sampler->cpus_at_table) &&
            cpus_differ(sampler, sampler->sample - 1, sampler->cpus_at_table));
}

// Whoever brought a new load must be found at once, even where a process table is costly.
static enum urgency urgency_of(const struct sampler *sampler)
{
    if (wants_owner(sampler))
        return URGENCY_HIGH;
    return sampler->samples_since_change < 2 ? URGENCY_SOME : URGENCY_NONE;
}

// Between one process table and the next, its rates stand in.
static bool read_processes_if_due(struct sampler *sampler)
{
    sampler->samples_since_processes++;
    const bool changed = wants_owner(sampler) || loads_changed(sampler) || cpus_changed(sampler);
    sampler->samples_since_change = changed ? 0 : sampler->samples_since_change + 1;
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
    sampler->cpus_at_table = cpu_level_at(sampler->timeline, sampler->sample);
    return true;
}

static void sample_victim(struct sampler *sampler)
{
    if (cpu_budget_begin(&sampler->victim_budget, URGENCY_NONE)) {
        victim_read_threads(&sampler->victim);
        cpu_budget_end(&sampler->victim_budget);
    }
    timeline_put(sampler->timeline, &sampler->timeline->victim_wait_share,
                 sampler->victim.wait_share);
    timeline_put(sampler->timeline, &sampler->timeline->victim_blocked_share,
                 sampler->victim.blocked);
}

static void sample_cpu_users(const struct sampler *sampler)
{
    // Nobody need be named while there is CPU to spare.
    if (!(column_at(&sampler->timeline->cpu_busy_share, sampler->sample) >= 0.5) &&
        !(sampler->victim.wait_share >= 0.05))
        return;
    struct user_list users =
        attribute_cpus(&sampler->processes, watched_cpus(sampler), sampler->seconds);
    actors_enter(sampler->timeline, &sampler->processes, NULL, &users,
                 io_load_weight(&(struct io_load){NOTABLE_CPU_SHARE * sampler->seconds}));
    free(users.items);
}

void sampler_take(struct sampler *sampler)
{
    sampler->sample = sampler->timeline->end_seconds.count - 1;
    sampler->seconds = timeline_last_seconds(sampler->timeline);
    disk_watch_count(sampler->disks);
    sample_throttles(&sampler->limits, sampler->timeline);
    if (timeline_has_victim(sampler->timeline))
        sample_victim(sampler);
    sample_cpus(sampler);
    const bool counted = read_processes_if_due(sampler);
    // An error in the share of the victim or of a heavy user would pass for someone else's load.
    if (!counted && cpu_budget_begin(&sampler->victim_budget, URGENCY_SOME)) {
        process_table_read_subject(&sampler->processes);
        loads_update(&sampler->processes, sampler->places, 0);
        review_processes(sampler);
        cpu_budget_end(&sampler->victim_budget);
    }
    disk_watch_attribute(sampler->disks, &sampler->processes, urgency_of(sampler));
    sample_cpu_users(sampler);
    if (timeline_has_victim(sampler->timeline))
        victim_sample_use(&sampler->victim, sampler->timeline, &sampler->processes,
                          &sampler->limits);
    sample_pressure(sampler);
    sample_network(sampler);
    // A rule that has just been set shows as a fall in the load.
    const bool changed = loads_changed(sampler);
    if ((counted || changed) &&
        cpu_budget_begin(&sampler->rules_budget, changed ? URGENCY_HIGH : urgency_of(sampler))) {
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
    disk_watch_free(sampler->disks);
    link_watch_free(sampler->link);
    process_table_free(&sampler->processes);
    victim_free(&sampler->victim);
    limit_watch_free(&sampler->limits);
    place_cache_free(sampler->places);
    free(sampler->cpu_times);
    free(sampler);
}
