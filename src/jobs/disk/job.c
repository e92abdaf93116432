#include "jobs/disk/job.h"

#include "diagnose/disk/disk.h"
#include "jobs/disk/steps.h"

#define CORE_SECONDS 1.0
#define CORE_ROUND_SECONDS 0.25
#define SUSTAINED_SECONDS 3600
#define LATE_SECONDS 60 // after which a target's figures take no more rounds than they must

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
    if (job->read_share > 0 && !choice_list_has(tests, DISK_RAND_MIXED))
        return REFUSE(error, "--reads sets the mix of rand-mixed. Add that to --test.");
    if (job->read_share >= 1 || fabs(remainder(job->read_share * 100, 1)) > 1e-6)
        return REFUSE(error, "--reads takes a whole percentage from 1 to 99. For one kind alone, "
                             "use --test rand-read or rand-write.");
    if (request->rates.count && choice_list_has(tests, DISK_FILES))
        return REFUSE(error, "files runs flat out, so --rate does not apply. Run it on its own.");
    if (choice_list_has(tests, DISK_FILES) &&
        (job->polled || job->sqpoll || request->engine == ENGINE_IO_URING))
        return REFUSE(error, "files uses plain system calls, so --engine io_uring, --poll and "
                             "--sqpoll do not apply. Run it on its own.");
    if (job->sustained &&
        (request->rates.count || job->no_op || job->buffered || choice_list_has(tests, DISK_FILES)))
        return REFUSE(error, "--sustained keeps a device under full load, so --rate, --no-op, "
                             "--buffered and files do not apply. "
                             "For those, give a long --time.");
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
    if (job->sustained)
        return (struct choice_list){1, {target->writable ? DISK_SEQ_WRITE : DISK_SEQ_READ}};
    if (target->writable)
        return (struct choice_list){
            DISK_BASIC_TESTS,
            {DISK_SEQ_WRITE, DISK_SEQ_READ, DISK_RAND_READ, DISK_RAND_WRITE, DISK_COMMIT}};
    return (struct choice_list){3, {DISK_SEQ_READ, DISK_RAND_READ, DISK_LATENCY}};
}

// The ceiling, then each rate of a curve, or each core.
static int add_load(const struct disk_job *job, struct disk_target *target,
                    const struct disk_load *load, struct error *error)
{
    const struct request *request = &job->request;
    const double longest = request->seconds > 0 ? request->seconds : SUSTAINED_SECONDS;
    const struct disk_options headline =
        job->sustained ? (struct disk_options){.sustained_seconds = longest}
                       : (struct disk_options){request->seconds, .user_timed = request->seconds > 0,
                                               .interleaved = true};
    const struct disk_options of_curve = {request->seconds, .scope = SCOPE_STEP,
                                          .stage = "ceiling"};
    struct disk_step *ceiling = NULL;
    if (rates_need_ceiling(&request->rates)) {
        ceiling = disk_step_add(target, load, request->rates.count ? &of_curve : &headline, error);
        if (!ceiling)
            return -1;
    }
    for (size_t i = 0; i < request->rates.count; i++)
        if (!disk_step_add_rate(target, load, &headline, request->rates.items[i], ceiling, error))
            return -1;
    if (request->per_core && ceiling) {
        const double seconds = headline.seconds > 0 ? headline.seconds : CORE_SECONDS;
        disk_step_add_cores(
            ceiling, NULL,
            &(struct disk_options){headline.seconds, CORE_ROUND_SECONDS, .interleaved = true});
        steps_add_rounds(target->steps, LATE_SECONDS);
        disk_step_add_scaling(ceiling, seconds);
    }
    return 0;
}

// An empty list has one value, 0, which means "search or choose".
static int add_test(const struct disk_job *job, struct disk_target *target, enum disk_test test,
                    struct error *error)
{
    const bool serial = disk_traits[test].serial;
    const size_t shapes = test == DISK_COMMIT ? MAX(job->commits.count, 1) : 1;
    const size_t depths = serial ? 1 : MAX(job->depths.count, 1);
    const size_t combinations = shapes * MAX(job->blocks.count, 1) * depths;
    for (size_t i = 0; i < combinations; i++) {
        const struct disk_load load = {
            .test = test,
            .commit = test == DISK_COMMIT ? job->commits.items[i % shapes] : COMMIT_ABSENT,
            .depth = serial ? 1 : job->depths.items[i / shapes % depths],
            .block_bytes = job->blocks.items[i / shapes / depths],
            .workers = job->request.workers,
            .read_percent = test == DISK_RAND_MIXED ? (unsigned)round(job->read_share * 100) : 0,
        };
        if (add_load(job, target, &load, error) < 0)
            return -1;
    }
    return 0;
}

static int add_target(const struct disk_job *job, struct step_list *steps, const char *path,
                      uint64_t size, struct error *error)
{
    const struct disk_mode mode = {
        {size, asks_for_writes(job), job->destroy},
        job->request.engine,
        &job->request.cpus,
        job->buffered,
        job->polled,
        job->sqpoll,
        job->no_op,
    };
    struct disk_target *target = disk_target_add(steps, path, &mode, error);
    if (!target)
        return -1;
    const struct choice_list tests = tests_for(job, &target->session.target);
    for (size_t i = 0; i < tests.count && !target->session.stopped; i++)
        if (add_test(job, target, tests.items[i], error) < 0)
            return -1;
    steps_add_rounds(steps, LATE_SECONDS);
    return 0;
}

int disk_job_run(const struct disk_job *job, const char *const *targets, size_t count,
                 struct result *result, struct error *error)
{
    struct step_list steps = {result, job->request.dry_run};
    int status = check_combinations(job, error);
    for (size_t i = 0; i < count; i++)
        for (size_t size = 0; size < MAX(job->sizes.count, 1) && status == 0; size++)
            status = add_target(job, &steps, targets[i], job->sizes.items[size], error);
    status = steps_finish(&steps, status, error);
    disk_note_faster_mount(result);
    return status;
}
