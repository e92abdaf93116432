#include "jobs/survey/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/cores.h"
#include "jobs/disk/plan.h"
#include "jobs/net/job.h"
#include "jobs/survey/mounts.h"
#include "topo/describe.h"
#include "topo/placement.h"

#define STREAM_TEST DISK_BASIC_TESTS
#define MAX_WINDOW_SECONDS 3.0
#define MIN_WINDOW_SECONDS 1.0
#define MAX_SEARCH_SECONDS 2.5
#define SAMPLED_CORES 6
#define CORE_SECONDS 1.0

const char *const survey_test_names[] = {"seq-write", "seq-read", "rand-read", "rand-write",
                                         "commit",    "stream",   NULL};

// The fastest partition so far at random reads, which the rows for single cores use.
struct fastest {
    const char *directory;
    struct disk_load load;
    const struct measurement *ceiling;
};

struct course {
    const struct survey *survey;
    struct result *result;
    struct text_list directories;
    struct cpu_list cores;
    struct disk_session session;
    struct fastest fastest;
    double seconds_left;
};

static bool wants(const struct survey *survey, int test)
{
    const struct choice_list *tests = &survey->request.tests;
    return tests->count == 0 || choice_list_has(tests, test);
}

static bool wants_disks(const struct survey *survey)
{
    return survey->request.tests.count != 1 || !wants(survey, STREAM_TEST);
}

// A survey has many tests, so each gets a shorter search than `disk` would give it.
static struct disk_options options_of(const struct survey *survey)
{
    const double seconds = survey->request.seconds;
    return (struct disk_options){seconds, MAX_WINDOW_SECONDS,
                                 seconds > 0 ? MIN(1.1 + seconds / 5, MAX_SEARCH_SECONDS)
                                             : MAX_SEARCH_SECONDS};
}

static double core_seconds(const struct survey *survey)
{
    const double seconds = survey->request.seconds;
    return seconds > 0 && (survey->request.per_core || seconds < CORE_SECONDS) ? seconds
                                                                               : CORE_SECONDS;
}

static double disk_cores_seconds(const struct course *course)
{
    return wants(course->survey, DISK_RAND_READ)
               ? (double)course->cores.count * (core_seconds(course->survey) + 0.3)
               : 0;
}

static void spend(struct course *course, double seconds)
{
    progress_expect(course->seconds_left);
    course->seconds_left -= seconds;
}

static int open_directory(struct course *course, const char *directory, struct error *error)
{
    const struct survey *survey = course->survey;
    const struct disk_mode mode = {.target.size = survey->size,
                                   .engine = survey->request.engine,
                                   .cpus = &survey->request.cpus};
    if (disk_session_open(&course->session, directory, &mode, course->result, error) < 0)
        return -1;
    if (!course->session.stopped && course->session.target.kind != TARGET_DIRECTORY)
        return REFUSE(
            error,
            "cannot survey %s: it is not a directory. `ioceil disk` reads a file or a device.",
            directory);
    return 0;
}

static struct disk_load load_of(const struct course *course, enum disk_test test)
{
    struct disk_load load = {test, .workers = course->survey->request.workers};
    disk_load_choose(&course->session, &load);
    return load;
}

// Refuses a bad directory before anything is measured, counts the time, and plans a dry run.
static int inspect_directory(struct course *course, const char *directory, struct error *error)
{
    const struct disk_options options = options_of(course->survey);
    int status = open_directory(course, directory, error);
    for (int test = 0; test < DISK_BASIC_TESTS && status == 0 && !course->session.stopped; test++) {
        const struct disk_load load = load_of(course, test);
        if (!wants(course->survey, test))
            continue;
        status = disk_load_check(&course->session, &load, error);
        course->seconds_left += disk_measure_seconds(&load, &options);
        if (course->survey->request.dry_run)
            disk_plan_add(&course->session, &load, &options,
                          disk_measure_seconds(&load, &options) +
                              (test == DISK_RAND_READ ? disk_cores_seconds(course) : 0));
    }
    disk_session_close(&course->session);
    return status;
}

static void measure_cores(struct course *course, const struct fastest *partition)
{
    spend(course, disk_cores_seconds(course));
    disk_cores_alone(&course->session, &partition->load, partition->ceiling, &course->cores,
                     core_seconds(course->survey));
}

static bool is_faster(const struct measurement *ceiling, const struct measurement *best)
{
    if (best && measurement_is_sound(ceiling) != measurement_is_sound(best))
        return measurement_is_sound(ceiling);
    return !best || ceiling->ops_per_second > best->ops_per_second;
}

static void measure_directory(struct course *course, const char *directory, bool last)
{
    const struct disk_options options = options_of(course->survey);
    struct fastest own = {directory};
    for (int test = 0; test < DISK_BASIC_TESTS; test++) {
        struct disk_load load = load_of(course, test);
        if (!wants(course->survey, test))
            continue;
        spend(course, disk_measure_seconds(&load, &options));
        const struct measurement *ceiling = disk_measure(&course->session, &load, &options);
        if (test == DISK_RAND_READ)
            own = (struct fastest){directory, load, ceiling};
    }
    if (!own.ceiling || course->session.stopped)
        return;
    if (is_faster(own.ceiling, course->fastest.ceiling))
        course->fastest = own;
    // While the scratch data is still there.
    if (course->survey->request.per_core || (last && course->fastest.ceiling == own.ceiling)) {
        measure_cores(course, &own);
        course->fastest = (struct fastest){0};
    }
}

static int measure_disks(struct course *course, struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < course->directories.count && status == 0 && !interrupt_signal(); i++) {
        const char *directory = course->directories.items[i];
        if (result_find(course->result, "stalled", directory))
            continue;
        status = open_directory(course, directory, error);
        if (status == 0 && !course->session.stopped)
            measure_directory(course, directory, i + 1 == course->directories.count);
        disk_session_close(&course->session);
    }
    if (status == 0 && course->fastest.ceiling && !interrupt_signal()) {
        status = open_directory(course, course->fastest.directory, error);
        if (status == 0)
            measure_cores(course, &course->fastest);
        disk_session_close(&course->session);
    }
    disk_note_faster_mount(course->result);
    return status;
}

// The headline stream, and the rows for single cores.
static void plan_network(const struct course *course, struct net_job *total, struct net_job *cores)
{
    const struct survey *survey = course->survey;
    const struct request *request = &survey->request;
    *total = (struct net_job){
        .request = {.seconds = request->seconds > 0 ? request->seconds : MAX_WINDOW_SECONDS,
                    .cpus = request->cpus,
                    .engine = request->engine,
                    .dry_run = request->dry_run},
        .peer = survey->peer,
        .token = survey->token,
        .least_seconds = request->seconds > 0 ? 0 : MIN_WINDOW_SECONDS,
        .streams = {survey->peer ? 0 : 1, {1}},
    };
    *cores = *total;
    cores->request.seconds = core_seconds(survey);
    cores->request.cpus = course->cores;
    cores->request.per_core = cores->cores_only = true;
    cores->least_seconds = 0;
}

static int run_course(struct course *course, struct error *error)
{
    const struct survey *survey = course->survey;
    struct net_job jobs[2];
    const size_t job_count = wants(survey, STREAM_TEST) ? COUNT_OF(jobs) : 0;
    if (survey->peer && !job_count)
        return REFUSE(error, "no test uses --peer. Add stream to --test, or leave --peer out.");
    plan_network(course, &jobs[0], &jobs[1]);
    if (job_count && net_job_check(&jobs[0], error) < 0)
        return -1;
    FOR_EACH (directory, course->directories)
        if (inspect_directory(course, directory, error) < 0)
            return -1;
    for (size_t i = 0; i < job_count; i++)
        course->seconds_left += net_job_seconds(&jobs[i]);
    course->seconds_left += disk_cores_seconds(course) *
                            (double)(survey->request.per_core ? course->directories.count : 1);
    if (!survey->request.dry_run &&
        ((job_count && survey->peer && net_job_reach(&jobs[0], error) < 0) ||
         measure_disks(course, error) < 0))
        return -1;
    for (size_t i = 0;
         i < job_count && !interrupt_signal() && !result_find(course->result, "peer-lost", NULL);
         i++) {
        spend(course, net_job_seconds(&jobs[i]));
        if (net_job_run(&jobs[i], course->result, error) < 0)
            return -1;
    }
    return 0;
}

static int choose_cores(struct course *course, struct error *error)
{
    const struct request *request = &course->survey->request;
    struct cpu_list order;
    if (placement_order(-1, &request->cpus, &order, error) < 0)
        return -1;
    placement_sample(&order, request->per_core ? order.count : SAMPLED_CORES, &course->cores);
    if (course->cores.count < order.count)
        result_note(course->result, SEVERITY_INFO, "sampled-cores", NULL,
                    "--per-core takes them all.",
                    "%zu of the %zu CPUs were sampled, across nodes and caches.",
                    course->cores.count, order.count);
    return 0;
}

int survey_run(const struct survey *survey, const char *const *directories, size_t count,
               struct result *result, struct error *error)
{
    struct course *course = alloc_zeroed(1, sizeof *course);
    course->survey = survey;
    course->result = result;
    describe_machine(result);
    for (size_t i = 0; i < count && wants_disks(survey); i++)
        if (!text_list_has(&course->directories, directories[i]))
            text_list_add(&course->directories, directories[i]);
    if (survey->all && wants_disks(survey))
        survey_find_mounts(&course->directories, result);
    else if (count == 0 && wants_disks(survey))
        text_list_add(&course->directories, ".");
    const int status = choose_cores(course, error) < 0 ? -1 : run_course(course, error);
    text_list_free(&course->directories);
    free(course);
    return status;
}
