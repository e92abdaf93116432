#include "jobs/disk/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/cores.h"
#include "jobs/disk/plan.h"

#define CORE_SECONDS 1.0

// The job is walked twice: once to refuse, count the time and plan, and once to measure.
struct disk_sweep {
    const struct disk_job *job;
    struct result *result;
    struct error *error;
    bool measuring;
    double seconds_left;
};

static bool asks_for_writes(const struct disk_job *job)
{
    for (size_t i = 0; i < job->request.tests.count; i++)
        if (disk_traits[job->request.tests.items[i]].write_percent)
            return true;
    return job->commits.count > 0;
}

static int check_combinations(const struct disk_job *job, struct error *error)
{
    const struct request *request = &job->request;
    const struct choice_list *tests = &request->tests;
    bool all_serial = tests->count > 0;
    for (size_t i = 0; i < tests->count; i++)
        all_serial &= disk_traits[tests->items[i]].serial;
    if (all_serial && (job->depths.count > 1 || job->depths.items[0] > 1))
        return REFUSE(error,
                      "%s keeps one operation in flight, so --depth does not apply. Use --workers "
                      "for more at once.",
                      disk_test_names[tests->items[0]]);
    if (job->commits.count && tests->count && !choice_list_has(tests, DISK_COMMIT))
        return REFUSE(
            error,
            "--commit shapes the commit test, which --test leaves out. Add it, or drop --commit.");
    if (request->rates.count && choice_list_has(tests, DISK_FILES))
        return REFUSE(error, "files runs flat out, so --rate does not apply. Run it on its own.");
    if (choice_list_has(tests, DISK_FILES) &&
        (job->polled || job->sqpoll || request->engine == ENGINE_IO_URING))
        return REFUSE(error, "files uses plain system calls, so --engine io_uring, --poll and "
                             "--sqpoll do not apply. Run it on its own.");
    if (request->rates.count && request->per_core)
        return REFUSE(
            error,
            "--per-core finds what each core can drive, which --rate would cap. Use one of them.");
    if (request->engine == ENGINE_SYNC && (job->polled || job->sqpoll || job->no_op))
        return REFUSE(error,
                      "--poll, --sqpoll and --no-op need io_uring. Leave out --engine sync.");
    if (job->polled && (job->buffered || job->no_op))
        return REFUSE(error,
                      "--poll needs direct I/O to a device. Leave out --buffered and --no-op.");
    if (job->no_op && (choice_list_has(tests, DISK_COMMIT) || choice_list_has(tests, DISK_FILES) ||
                       job->commits.count || job->destroy || job->buffered || job->sizes.count))
        return REFUSE(error, "--no-op moves no data, so commit, files, --size, --buffered and "
                             "--destroy-data do not apply.");
    return 0;
}

static struct choice_list tests_for(const struct disk_job *job, const struct target *target)
{
    if (job->request.tests.count)
        return job->request.tests;
    if (job->no_op)
        return (struct choice_list){1, {DISK_RAND_READ}};
    if (target->writable)
        return (struct choice_list){
            DISK_BASIC_TESTS,
            {DISK_SEQ_WRITE, DISK_SEQ_READ, DISK_RAND_READ, DISK_RAND_WRITE, DISK_COMMIT}};
    return (struct choice_list){3, {DISK_SEQ_READ, DISK_RAND_READ, DISK_LATENCY}};
}

// A rate in bytes needs a block before it is a rate of operations.
static struct disk_load at_rate(const struct disk_session *session, struct disk_load load,
                                const struct rate *rate, const struct measurement *ceiling)
{
    if (rate->unit == RATE_SHARE) {
        load.ops_per_second = ceiling ? rate->value * ceiling->ops_per_second : 0;
        return load;
    }
    struct disk_load chosen = load;
    chosen.ops_per_second = 1;
    disk_load_choose(session, &chosen);
    load.block_bytes = chosen.block_bytes;
    load.ops_per_second =
        rate->unit == RATE_OPERATIONS ? rate->value : rate->value / (double)load.block_bytes;
    disk_load_choose(session, &load);
    return load;
}

static double offered_share(const struct rate *rate)
{
    return rate && rate->unit == RATE_SHARE ? rate->value : 0;
}

static double core_seconds(const struct request *request)
{
    return request->seconds > 0 ? request->seconds : CORE_SECONDS;
}

static void measure_load(const struct request *request, struct disk_session *session,
                         struct disk_load load)
{
    const struct measurement *ceiling = NULL;
    if (rates_need_ceiling(&request->rates)) {
        const bool curve = request->rates.count > 0;
        const struct disk_options options = {request->seconds,
                                             .scope = curve ? SCOPE_STEP : SCOPE_TOTAL,
                                             .stage = curve ? "ceiling" : NULL};
        ceiling = disk_measure(session, &load, &options);
    }
    for (size_t i = 0; i < request->rates.count && !session->stopped; i++) {
        const struct rate *rate = &request->rates.items[i];
        struct disk_load paced = at_rate(session, load, rate, ceiling);
        const struct disk_options options = {request->seconds, .like = ceiling,
                                             .offered_share = offered_share(rate)};
        disk_measure(session, &paced, &options);
    }
    if (request->per_core && ceiling && !session->stopped) {
        disk_cores_alone(session, &load, ceiling, &session->cpus, core_seconds(request));
        disk_cores_together(session, &load, ceiling, core_seconds(request));
    }
}

static double ceiling_seconds(const struct request *request, const struct disk_session *session,
                              struct disk_load load)
{
    if (!rates_need_ceiling(&request->rates))
        return 0;
    const double cores = (double)session->cpus.count;
    disk_load_choose(session, &load);
    return disk_measure_seconds(&load, &(struct disk_options){request->seconds}) +
           (request->per_core ? (cores + ceil(log2(cores)) + 1) * (core_seconds(request) + 0.3)
                              : 0);
}

static double paced_seconds(const struct request *request, const struct disk_load *load)
{
    const struct disk_load fixed = {load->test, load->commit, 1, 1, 1};
    return disk_measure_seconds(&fixed, &(struct disk_options){request->seconds});
}

// Checks and, for a dry run, lists the ceiling (without a rate) or one rate of a curve.
static int foresee(struct disk_sweep *walk, const struct disk_session *session,
                   struct disk_load load, const struct rate *rate)
{
    const struct request *request = &walk->job->request;
    const double seconds =
        rate ? paced_seconds(request, &load) : ceiling_seconds(request, session, load);
    if (rate)
        load = at_rate(session, load, rate, NULL);
    disk_load_choose(session, &load);
    if (disk_load_check(session, &load, walk->error) < 0)
        return -1;
    const struct disk_options options = {request->seconds, .offered_share = offered_share(rate)};
    if (request->dry_run)
        disk_plan_add(session, &load, &options, seconds);
    return 0;
}

static int visit_load(struct disk_sweep *walk, struct disk_session *session, struct disk_load load)
{
    const struct request *request = &walk->job->request;
    const struct rate_list *rates = &request->rates;
    const double seconds = ceiling_seconds(request, session, load) +
                           (double)rates->count * paced_seconds(request, &load);
    if (walk->measuring) {
        progress_expect(walk->seconds_left);
        walk->seconds_left -= seconds;
        measure_load(request, session, load);
        return 0;
    }
    walk->seconds_left += seconds;
    int status = rates_need_ceiling(rates) ? foresee(walk, session, load, NULL) : 0;
    for (size_t i = 0; i < rates->count && status == 0; i++)
        status = foresee(walk, session, load, &rates->items[i]);
    return status;
}

// An empty list has one value, 0, which means "search or choose".
static int visit_test(struct disk_sweep *walk, struct disk_session *session, enum disk_test test)
{
    const struct disk_job *job = walk->job;
    const bool serial = disk_traits[test].serial;
    const size_t shapes = test == DISK_COMMIT ? MAX(job->commits.count, 1) : 1;
    const size_t depths = serial ? 1 : MAX(job->depths.count, 1);
    const size_t combinations = shapes * MAX(job->blocks.count, 1) * depths;
    for (size_t i = 0; i < combinations && !session->stopped; i++) {
        const struct disk_load load = {
            .test = test,
            .commit = test == DISK_COMMIT ? job->commits.items[i % shapes] : COMMIT_ABSENT,
            .depth = serial ? 1 : job->depths.items[i / shapes % depths],
            .block_bytes = job->blocks.items[i / shapes / depths],
            .workers = job->request.workers,
        };
        if (visit_load(walk, session, load) < 0)
            return -1;
    }
    return 0;
}

static int visit_target(struct disk_sweep *walk, const char *path, uint64_t size)
{
    const struct disk_job *job = walk->job;
    const struct disk_mode mode = {
        {size, asks_for_writes(job), job->destroy, .dry_run = !walk->measuring},
        job->request.engine,
        &job->request.cpus,
        job->buffered,
        job->polled,
        job->sqpoll,
        job->no_op,
    };
    // What went wrong on the first walk has been reported, and would only be waited for again.
    if (walk->measuring && path && result_find(walk->result, "stalled", path))
        return 0;
    struct disk_session *session = alloc_zeroed(1, sizeof *session);
    int status = disk_session_open(session, path, &mode, walk->result, walk->error);
    const struct choice_list tests = tests_for(job, &session->target);
    for (size_t i = 0; status == 0 && i < tests.count; i++)
        status = visit_test(walk, session, tests.items[i]);
    disk_session_close(session);
    free(session);
    return status;
}

static int visit_all(struct disk_sweep *walk, const char *const *targets, size_t count)
{
    const struct whole_list *sizes = &walk->job->sizes;
    for (size_t i = 0; i < count; i++)
        for (size_t size = 0; size < MAX(sizes->count, 1) && !interrupt_signal(); size++)
            if (visit_target(walk, targets[i], sizes->items[size]) < 0)
                return -1;
    return 0;
}

int disk_job_run(const struct disk_job *job, const char *const *targets, size_t count,
                 struct result *result, struct error *error)
{
    struct disk_sweep walk = {job, result, error};
    if (check_combinations(job, error) < 0 || visit_all(&walk, targets, count) < 0)
        return -1;
    if (job->request.dry_run)
        return 0;
    walk.measuring = true;
    const int status = visit_all(&walk, targets, count);
    disk_note_faster_mount(result);
    return status;
}
