#include "jobs/survey/job.h"

#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/steps.h"
#include "jobs/net/job.h"
#include "topo/describe.h"
#include "topo/placement.h"
#include "wire/token.h"

#define STREAM_TEST DISK_BASIC_TESTS
#define MAX_WINDOW_SECONDS 3.0
#define MIN_WINDOW_SECONDS 1.0
#define MAX_SEARCH_SECONDS 2.5
#define SAMPLED_CORES 6
#define CORE_SECONDS 1.0
#define ROUND_SECONDS 0.35
#define CORE_ROUND_SECONDS 0.12
#define LATE_SECONDS 48 // from here on no round is begun that is not needed, to end within a minute

const char *const survey_test_names[] = {"seq-write", "seq-read", "rand-read", "rand-write",
                                         "commit",    "stream",   NULL};

struct survey_plan {
    const struct survey *survey;
    struct step_list steps;
    struct token token; // for the peer
    struct cpu_list cores;
    LIST(struct disk_step *) random_reads;
};

// Moves the rows for single cores to the partition that was fastest at random reads.
struct fastest_step {
    struct step step;
    struct disk_step *cores;
    const struct survey_plan *plan;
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
    return (struct disk_options){seconds, ROUND_SECONDS,
                                 seconds > 0 ? MIN(1.1 + seconds / 5, MAX_SEARCH_SECONDS)
                                             : MAX_SEARCH_SECONDS,
                                 .user_timed = seconds > 0, .interleaved = true};
}

static double core_seconds(const struct survey *survey)
{
    const double seconds = survey->request.seconds;
    return seconds > 0 && (survey->request.per_core || seconds < CORE_SECONDS) ? seconds
                                                                               : CORE_SECONDS;
}

static struct disk_step *add_cores(const struct survey_plan *plan, struct disk_step *ceiling)
{
    const double seconds = plan->survey->request.seconds > 0 ? core_seconds(plan->survey) : 0;
    return disk_step_add_cores(
        ceiling, &plan->cores,
        &(struct disk_options){seconds, CORE_ROUND_SECONDS, .interleaved = true});
}

static int add_directory(struct survey_plan *plan, const char *directory, bool alone,
                         struct error *error)
{
    const struct survey *survey = plan->survey;
    const struct disk_options options = options_of(survey);
    const struct disk_mode mode = {.target.size = survey->size,
                                   .engine = survey->request.engine,
                                   .cpus = &survey->request.cpus};
    struct disk_target *target = disk_target_add(&plan->steps, directory, &mode, error);
    if (!target || target->session.stopped)
        return target ? 0 : -1;
    if (target->session.target.kind != TARGET_DIRECTORY)
        return REFUSE(
            error,
            "cannot survey %s: it is not a directory. `ioceil disk` reads a file or a device.",
            directory);
    for (int test = 0; test < DISK_BASIC_TESTS; test++) {
        if (!wants(survey, test))
            continue;
        const struct disk_load load = {test, .workers = survey->request.workers};
        struct disk_step *step = disk_step_add(target, &load, &options, error);
        if (!step)
            return -1;
        if (test == DISK_RAND_READ && (alone || survey->request.per_core))
            add_cores(plan, step);
        else if (test == DISK_RAND_READ)
            LIST_PUSH(plan->random_reads, step);
    }
    // A lone partition takes its rounds in turns with the network.
    if (!alone)
        steps_add_rounds(&plan->steps, LATE_SECONDS);
    return 0;
}

static bool is_faster(const struct measurement *ceiling, const struct measurement *best)
{
    if (best && measurement_is_sound(ceiling) != measurement_is_sound(best))
        return measurement_is_sound(ceiling);
    return !best || ceiling->ops_per_second > best->ops_per_second;
}

static int choose_fastest(void *data, struct error *error)
{
    (void)error;
    const struct fastest_step *step = data;
    struct disk_step *fastest = NULL;
    FOR_EACH (ceiling, step->plan->random_reads)
        if (ceiling->measurement && !ceiling->target->session.stopped &&
            is_faster(ceiling->measurement, fastest ? fastest->measurement : NULL))
            fastest = ceiling;
    if (fastest)
        disk_step_rebase(step->cores, fastest);
    return 0;
}

// The last partition stays open for this, so that it need not be filled again if it wins.
static void add_cores_on_fastest(struct survey_plan *plan)
{
    static const struct step_type type = {sizeof(struct fastest_step), .run = choose_fastest};
    struct fastest_step *step = steps_add(&plan->steps, &type, NULL, 0);
    step->plan = plan;
    step->cores = add_cores(plan, plan->random_reads.items[plan->random_reads.count - 1]);
}

// The headline stream, and the rows for single cores.
static int add_network(struct survey_plan *plan, struct error *error)
{
    struct net_job *total = steps_share(&plan->steps, sizeof *total, NULL);
    struct net_job *cores = steps_share(&plan->steps, sizeof *cores, NULL);
    const struct survey *survey = plan->survey;
    const struct request *request = &survey->request;
    *total = (struct net_job){
        .request = {.seconds = request->seconds > 0 ? request->seconds : MAX_WINDOW_SECONDS,
                    .cpus = request->cpus,
                    .engine = request->engine},
        .peer = survey->peer,
        .token = survey->peer ? &plan->token : NULL,
        .least_seconds = request->seconds > 0 ? 0 : MIN_WINDOW_SECONDS,
        .streams = {survey->peer ? 0 : 1, {1}},
    };
    *cores = *total;
    cores->request.seconds = core_seconds(survey);
    cores->request.cpus = plan->cores;
    cores->request.per_core = cores->cores_only = true;
    cores->least_seconds = 0;
    // A real link needs longer than a round to open its window.
    if (!(request->seconds > 0) && !survey->peer && !window_has_gate()) {
        total->in_rounds = cores->in_rounds = true;
        total->least_seconds = 0;
        total->request.seconds = ROUND_SECONDS;
        cores->request.seconds = CORE_ROUND_SECONDS;
        total->warm_up_seconds = cores->warm_up_seconds = CORE_ROUND_SECONDS / 3;
    }
    if (net_job_add(&plan->steps, total, error) < 0 || net_job_add(&plan->steps, cores, error) < 0)
        return -1;
    return request->dry_run ? 0 : net_job_reach(total, error);
}

static int add_steps(struct survey_plan *plan, const struct text_list *directories,
                     struct error *error)
{
    const struct survey *survey = plan->survey;
    if (survey->peer && !wants(survey, STREAM_TEST))
        return REFUSE(error, "no test uses --peer. Add stream to --test, or leave --peer out.");
    FOR_EACH (directory, *directories)
        if (add_directory(plan, directory, directories->count == 1, error) < 0)
            return -1;
    if (plan->random_reads.count)
        add_cores_on_fastest(plan);
    if (wants(survey, STREAM_TEST) && add_network(plan, error) < 0)
        return -1;
    steps_add_rounds(&plan->steps, LATE_SECONDS);
    return 0;
}

static int choose_cores(struct survey_plan *plan, struct error *error)
{
    const struct request *request = &plan->survey->request;
    struct cpu_list all;
    if (placement_order(-1, &request->cpus, &all, error) < 0)
        return -1;
    placement_sample(&all, request->per_core ? all.count : SAMPLED_CORES, &plan->cores);
    if (plan->cores.count < all.count)
        result_note(plan->steps.result, SEVERITY_INFO, "sampled-cores", NULL,
                    "--per-core takes them all.",
                    "%zu of the %zu CPUs were sampled, across nodes and caches.", plan->cores.count,
                    all.count);
    return 0;
}

int survey_run(const struct survey *survey, const char *const *named, size_t count,
               struct result *result, struct error *error)
{
    struct survey_plan plan = {survey, {result, survey->request.dry_run}};
    if (survey->peer && token_load(survey->token_file, &plan.token, error) < 0)
        return -1;
    struct text_list directories = {0};
    describe_machine(result);
    for (size_t i = 0; i < count && wants_disks(survey); i++)
        text_list_add_new(&directories, named[i]);
    if (survey->all && wants_disks(survey))
        survey_find_mounts(&directories, result);
    else if (count == 0 && wants_disks(survey))
        text_list_add(&directories, ".");
    int status = choose_cores(&plan, error) < 0 ? -1 : add_steps(&plan, &directories, error);
    status = steps_finish(&plan.steps, status, error);
    disk_note_faster_mount(result);
    free((void *)plan.random_reads.items);
    text_list_free(&directories);
    return status;
}
