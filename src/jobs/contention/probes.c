#include "jobs/contention/probes.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/contention/probe_target.h"
#include "model/plan.h"
#include "run/worker_pool.h"
#include "stats/summary.h"
#include "topo/volume.h"

// A commit is a write and one or two flushes, so either way a directory gets under 25 I/Os a
// second.
#define READS_PER_SECOND 16.0
#define READS_BESIDE_COMMITS 12.0
#define TURNS_BEHIND_CACHE_SHARE 0.5
#define COMMITS_PER_SECOND 4.0
#define ROUND_TRIPS_PER_SECOND 20.0
// Shared among the CPUs, though each is tried at least every other second.
#define WAKE_UPS_PER_SECOND 20.0
#define SILENT_SECONDS 3.0

struct probe {
    struct track *track;
    size_t first_worker, workers;
    struct probe_file file; // a commit probe uses that of the read probe before it
    union {
        struct probe_parameters schedule;
        struct disk_probe disk;
        struct peer_probe peer;
    };
};

struct probes {
    const struct contention_job *job;
    const struct cpu_list *cpus;
    struct timeline *timeline;
    struct mount_list *mounts;
    LIST(struct probe *) all;
    struct worker_pool *pool;
    uint64_t *logged; // for each worker, how much of its log has been read
    uint64_t started_ns;
    double suspended_seconds;
    double spoilt_ns; // latencies from this up only waited for a stop to end
};

static struct probe *add_probe(struct probes *probes, enum probe_kind kind, const char *target,
                               double per_second, struct mount *mount)
{
    struct probe *probe = alloc_zeroed(1, sizeof *probe);
    probe->track = schema_append(&track_schema, &probes->timeline->tracks);
    probe->track->probe = kind;
    probe->track->target = text_copy(target);
    probe->schedule.period_ns = ns_of(1 / per_second);
    probe->workers = 1;
    LIST_PUSH(probes->all, probe);
    LIST_PUSH(*probes->mounts, mount);
    if (!mount)
        return probe;
    probe->disk.name = target;
    probe->schedule.act = kind == PROBE_READ ? probe_read : probe_commit;
    probe->track->probe_bytes_per_second = per_second * PROBE_BLOCK_BYTES;
    track_set_mount(probe->track, mount);
    return probe;
}

struct probes *probes_plan(const struct contention_job *job, const struct cpu_list *cpus,
                           struct timeline *timeline, struct mount_list *mounts,
                           struct error *error)
{
    struct probes *probes = alloc_zeroed(1, sizeof *probes);
    *probes = (struct probes){job, cpus, timeline, mounts};
    double reads = job->commits ? READS_BESIDE_COMMITS : READS_PER_SECOND;
    if (job->request.rates.count > 0)
        reads = job->request.rates.items[0].value;
    timeline->interval_seconds = fmax(MIN_SAMPLE_SECONDS, 2 / reads);

    for (size_t i = 0; i < job->directory_count; i++) {
        struct mount *mount = volume_of(job->directories[i], error);
        if (!mount) {
            probes_free(probes);
            return NULL;
        }
        add_probe(probes, PROBE_READ, job->directories[i], reads, mount);
        if (job->commits)
            add_probe(probes, PROBE_COMMIT, job->directories[i], fmin(COMMITS_PER_SECOND, reads),
                      schema_copy(&mount_schema, mount));
    }
    if (job->peer) {
        struct probe *probe =
            add_probe(probes, PROBE_ROUND_TRIP, job->peer, ROUND_TRIPS_PER_SECOND, NULL);
        probe->schedule.act = probe_round_trip;
        probe->peer.token = job->token;
        if (address_parse(job->peer, DEFAULT_PORT, &probe->peer.address, error) < 0) {
            probes_free(probes);
            return NULL;
        }
    }
    const double wake_ups = fmax(WAKE_UPS_PER_SECOND / (double)cpus->count, 0.5);
    add_probe(probes, PROBE_WAKE_UP, NULL, wake_ups, NULL)->workers = cpus->count;
    return probes;
}

static double rate_of(const struct probe *probe)
{
    return 1 / seconds_of(probe->schedule.period_ns);
}

static char *test_name(const struct probe *probe)
{
    return text_format("probe-%s", probe_kind_names[probe->track->probe]);
}

static void describe(const struct probes *probes, struct result *result)
{
    static const char *const actions[] = {
        [PROBE_READ] =
            "direct reads of 4 KiB a second (in a directory, from a scratch file of 2 MiB)",
        [PROBE_COMMIT] = "writes of 4 KiB a second to that file, each with a flush",
        [PROBE_ROUND_TRIP] = "round trips of 8 bytes a second",
        [PROBE_WAKE_UP] = "timed wake-ups a second on each CPU",
    };
    FOR_EACH (probe, probes->all) {
        struct plan *plan = schema_append(&plan_schema, &result->plans);
        const double seconds = probes->job->request.seconds;
        plan->test = test_name(probe);
        plan->target = text_copy(probe->track->target);
        plan->action = text_format("Make %.3g %s%s.", rate_of(probe), actions[probe->track->probe],
                                   seconds > 0 ? "" : " until Ctrl-C");
        plan->space_bytes = probe->track->probe == PROBE_READ ? PROBE_FILE_BYTES : NAN;
        plan->seconds = seconds > 0 ? seconds : NAN;
    }
}

static void reach_behind_cache(const struct probes *probes, struct probe *probe,
                               struct result *result)
{
    if (probes->job->request.rates.count == 0)
        probe->schedule.period_ns = ns_of(1 / (TURNS_BEHIND_CACHE_SHARE * rate_of(probe)));
    probe->track->behind_cache = true;
    probe->track->probe_bytes_per_second = 2 * rate_of(probe) * PROBE_BLOCK_BYTES;
    result_note(
        result, SEVERITY_INFO, "cache-below", probe->track->target, NULL,
        "Reads on %s are far quicker than writes, as when a cache below this machine answers "
        "them. To reach the disk, the probe also writes each block back.",
        probe->track->target);
}

static int open_targets(struct probes *probes, struct result *result, struct error *error)
{
    const struct probe_file *file = NULL;
    for (size_t i = 0; i < probes->all.count; i++) {
        struct probe *probe = probes->all.items[i];
        const enum probe_kind kind = probe->track->probe;
        if (kind == PROBE_READ) {
            file = &probe->file;
            if (probe_file_make(&probe->file, probe->disk.name, probes->job, result, error) < 0)
                return -1;
            if (file->cached)
                reach_behind_cache(probes, probe, result);
        }
        if (kind == PROBE_READ || kind == PROBE_COMMIT)
            probe->disk.file = file;
        if (kind == PROBE_ROUND_TRIP && !probes->job->request.dry_run &&
            !(probe->peer.echo = echo_open(&probe->peer.address, probe->peer.token, error)))
            return -1;
    }
    return 0;
}

int probes_prepare(struct probes *probes, struct result *result, struct error *error)
{
    if (open_targets(probes, result, error) < 0)
        return -1;
    if (probes->job->request.dry_run) {
        describe(probes, result);
        return 0;
    }
    struct worker_group *groups = alloc_zeroed(probes->all.count, sizeof *groups);
    size_t workers = 0;
    for (size_t i = 0; i < probes->all.count; i++) {
        struct probe *probe = probes->all.items[i];
        probe->first_worker = workers;
        workers += probe->workers;
        groups[i] = (struct worker_group){
            .kernel = &probe_kernel,
            .parameters = &probe->schedule,
            .workers = (unsigned)probe->workers,
            .cpus = &probes->cpus->ids[probe->schedule.act ? i % probes->cpus->count : 0],
            .buffer_bytes = probes->mounts->items[i] ? PROBE_BLOCK_BYTES : 0,
        };
    }
    probes->logged = alloc_zeroed(workers + 1, sizeof *probes->logged);
    probes->pool = pool_start(groups, probes->all.count, error);
    free(groups);
    return probes->pool ? 0 : -1;
}

void probes_go(struct probes *probes)
{
    probes->started_ns = clock_ns();
    pool_set_phase(probes->pool, PHASE_WINDOW);
}

// A latency stands for every slot of this sample that it covered, so that a stall is not outvoted
// by the quick answers around it.
static void add_latency(const struct probes *probes, const struct probe *probe, double latency_ns,
                        struct number_list *latencies)
{
    if (probes->spoilt_ns > 0 && latency_ns >= probes->spoilt_ns)
        return;
    const double covered = fmin(latency_ns, probes->timeline->interval_seconds * 1e9);
    const size_t slots = 1 + (size_t)(covered / (double)probe->schedule.period_ns);
    for (size_t i = 0; i < slots; i++)
        LIST_PUSH(*latencies, latency_ns);
}

static void read_log(struct probes *probes, const struct probe *probe, size_t worker,
                     struct number_list *latencies)
{
    const struct probe_report *report = pool_worker(probes->pool, worker)->report;
    const uint64_t count = report->count;
    for (uint64_t i = MAX(probes->logged[worker], count - MIN(count, PROBE_LOG_LENGTH)); i < count;
         i++)
        add_latency(probes, probe, (double)report->log_ns[i % PROBE_LOG_LENGTH], latencies);
    probes->logged[worker] = count;
    const uint64_t since = report->pending_since_ns;
    const uint64_t now = clock_ns();
    if (since != 0 && now > since + probe->schedule.period_ns)
        add_latency(probes, probe, (double)(now - since), latencies);
}

// One that covered several slots is in the list as many times in a row.
static double count_late(const struct number_list *latencies)
{
    double late = 0;
    for (size_t i = 0; i < latencies->count; i++)
        late += latencies->items[i] >= LATE_NS &&
                (i == 0 || latencies->items[i] != latencies->items[i - 1]);
    return late;
}

int probes_sample(struct probes *probes, double suspended_seconds, struct error *error)
{
    // What was under way in a stop may be logged only in the sample after it.
    probes->spoilt_ns = fmax(suspended_seconds, probes->suspended_seconds) * 1e9 / 2;
    probes->suspended_seconds = suspended_seconds;
    const struct worker *failure = pool_failure(probes->pool);
    if (failure)
        return FAIL(error, "%s", failure->error.message);
    const size_t sample = probes->timeline->end_seconds.count - 1;
    struct number_list latencies = {0};
    FOR_EACH (probe, probes->all) {
        latencies.count = 0;
        for (size_t i = 0; i < probe->workers; i++)
            read_log(probes, probe, probe->first_worker + i, &latencies);
        if (probe->schedule.act)
            timeline_put(probes->timeline, &probe->track->late_per_second,
                         count_late(&latencies) / timeline_last_seconds(probes->timeline));
        // The scheduler favours a waking thread, so even on full CPUs most wake-ups are prompt.
        const double typical = probe->schedule.act
                                   ? summary_quantile(latencies.items, latencies.count, 0.5)
                                   : summary_mean(latencies.items, latencies.count);
        column_set(&probe->track->typical_ns, sample, round(typical));
        column_set(&probe->track->worst_ns, sample,
                   timeline_max(&latencies, (struct stretch){0, latencies.count}));
    }
    free(latencies.items);
    return 0;
}

static void judge_trust(const struct probes *probes, const struct probe *probe,
                        struct measurement *measurement)
{
    const struct timeline *timeline = probes->timeline;
    const struct stretch whole = timeline_whole(timeline);
    const double device_ops = timeline_mean(timeline, &probe->track->ops_per_second, whole) *
                              timeline_seconds(timeline, whole);
    measurement->trust = TRUST_UNVERIFIED;
    if (measurement->resource != RESOURCE_DISK || !known(device_ops) || measurement->ops < 10)
        return;
    measurement->trust = device_ops >= 0.7 * measurement->ops ? TRUST_VERIFIED : TRUST_SUSPECT;
    measurement->trust_evidence =
        text_format("%s completed %.0f requests while the probe made %.0f.", probe->track->device,
                    device_ops, measurement->ops);
}

static struct measurement *measure(const struct probes *probes, const struct probe *probe)
{
    const struct track *track = probe->track;
    struct measurement *measurement = schema_new(&measurement_schema);
    measurement->test = test_name(probe);
    measurement->scope = SCOPE_TOTAL;
    measurement->resource = RESOURCE_SYSTEM;
    if (track->probe == PROBE_ROUND_TRIP) {
        measurement->resource = RESOURCE_NET;
        measurement->peer = text_copy(track->target);
    } else if (track->probe != PROBE_WAKE_UP) {
        measurement->resource = RESOURCE_DISK;
        measurement->target = text_copy(track->target);
        measurement->direction = track->probe == PROBE_READ ? DIRECTION_READ : DIRECTION_WRITE;
        measurement->engine = text_copy("sync");
        measurement->block_bytes = PROBE_BLOCK_BYTES;
        measurement->depth = 1;
    }
    // It gets no rate: a probe's pace is chosen, and must not be taken for a ceiling.
    measurement->workers = probe->workers;
    measurement->offered_ops_per_second =
        round(rate_of(probe) * (double)probe->workers * 1e3) / 1e3;
    measurement->started_at = probes->timeline->started_at;
    measurement->seconds = seconds_since(probes->started_ns);
    measurement->ops = 0;
    struct histogram *latencies = alloc_zeroed(1, sizeof *latencies);
    for (size_t i = 0; i < probe->workers; i++) {
        const struct worker *worker = pool_worker(probes->pool, probe->first_worker + i);
        const uint64_t since = ((const struct probe_report *)worker->report)->pending_since_ns;
        measurement->ops += (double)worker->counters[PHASE_WINDOW].ops;
        histogram_merge(latencies, &worker->counters[PHASE_WINDOW].latency);
        if (since != 0)
            probe_count_wait(latencies, clock_ns() - since, probe->schedule.period_ns);
        LIST_PUSH(measurement->cpus, worker->cpu);
    }
    latency_from_histogram(&measurement->latency_ns, latencies);
    distribution_from_histogram(&measurement->histogram, latencies);
    free(latencies);
    judge_trust(probes, probe, measurement);
    return measurement;
}

static struct finding *note_trouble(const struct probes *probes, const struct probe *probe,
                                    struct result *result)
{
    const struct worker *worker = pool_worker(probes->pool, probe->first_worker);
    const struct probe_report *report = worker->report;
    const char *target = probe->track->target;
    const uint64_t answered_ns = report->answered_ns;
    const double silent = seconds_since(MAX(answered_ns, probes->started_ns));
    const bool mute = silent > SILENT_SECONDS + 2 / rate_of(probe);
    if (!probe->schedule.act || (report->failures == 0 && !mute))
        return NULL;
    const bool peer = probe->track->probe == PROBE_ROUND_TRIP;
    if (report->failures == 0)
        return result_note(result, SEVERITY_FAILURE, peer ? "peer-lost" : "stalled", target,
                           peer ? "Check that machine, and the path to it."
                                : "Check `dmesg`, and the storage behind it.",
                           "%s had not answered for %s when the recording ended.", target,
                           format_seconds(silent).text);
    if (peer)
        return result_note(result, SEVERITY_FAILURE, "peer-lost", target,
                           "Check `ioceil serve` there, and the path to it.", "%s%s",
                           worker->error.message, mute ? "" : " It answered again later.");
    return result_note(result, SEVERITY_FAILURE, "io-error", target,
                       "Check `dmesg` and the device's health.", "%s That happened %llu time%s.",
                       worker->error.message, (unsigned long long)report->failures,
                       plural((double)report->failures));
}

void probes_report(const struct probes *probes, struct result *result)
{
    FOR_EACH (probe, probes->all) {
        struct measurement *measurement = result_add(result, measure(probes, probe));
        text_set(&probe->track->measurement, "%s", measurement->id);
        struct finding *trouble = note_trouble(probes, probe, result);
        if (trouble) {
            finding_cite(trouble, measurement);
            measurement->incomplete = true;
            result->complete = false;
        }
        if (measurement->trust == TRUST_SUSPECT)
            result_note(result, SEVERITY_WARNING, "direct-io-ignored", probe->track->target,
                        "Probe a directory on another mount of the same disk.",
                        "The probe on %s did not reach the disk, so it cannot see contention: %s",
                        probe->track->target, measurement->trust_evidence);
    }
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    pool_free(probes->pool);
    FOR_EACH (probe, probes->all) {
        if (probe->track->probe == PROBE_ROUND_TRIP)
            echo_close(probe->peer.echo);
        probe_file_free(&probe->file);
        free(probe);
    }
    free(probes->all.items);
    free(probes->logged);
    free(probes);
}
