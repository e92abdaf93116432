#include "jobs/check/job.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "diagnose/check/check.h"
#include "jobs/disk/steps.h"
#include "jobs/net/job.h"
#include "run/engine.h"
#include "topo/placement.h"

#define QUICK_SECONDS 1.0
#define REQUIRED_SECONDS 2.0
#define MAX_ATTEMPTS 3
#define QUICK_COMMITS 250
#define NO_TRIAL_SECONDS 0.001
#define QUICK_SPAN (64 * MIB) // a thin store keeps every block that was ever written
#define BRISK_BYTES_PER_SECOND 20e6
#define CRAWLING_BYTES_PER_SECOND 2e6

// One load, and the final measurement of it.
struct speed_test {
    const struct requirement *first; // of those that it answers; NULL in a quick look
    struct disk_load load;
    struct measurement *measurement;
};

struct speed_test_list {
    struct speed_test *items;
    size_t count;
};

// Follows a disk step, and measures again for longer while a requirement is too close to call.
struct repeat_step {
    struct step step;
    struct speed_test *test;
    const struct checklist *checklist;
};

static bool is_network(const struct requirement *requirement)
{
    return requirement && choice_named(net_test_names, requirement->test) >= 0;
}

static struct rate offered_rate(const struct requirement *requirement)
{
    if (requirement && known(requirement->offered_ops_per_second))
        return (struct rate){RATE_OPERATIONS, requirement->offered_ops_per_second};
    return (struct rate){RATE_BYTES,
                         requirement ? fmax(requirement->offered_bytes_per_second, 0) : 0};
}

// At the depth that gives the best rate, latency would be the time spent in our own queue. A set
// rate gets whatever depth it needs.
static uint64_t depth_of(const struct requirement *requirement)
{
    const int test = choice_named(disk_test_names, requirement->test);
    const bool queues =
        test >= 0 ? !disk_traits[test].serial : test_named(requirement->test) == TEST_RR;
    const bool paced = offered_rate(requirement).value > 0;
    return requirement->depth ? requirement->depth
                              : queues && !paced && is_latency_figure(requirement->figure);
}

static bool answers(const struct speed_test *speed, const struct requirement *requirement)
{
    const struct requirement *first = speed->first;
    return first && text_equal(first->test, requirement->test) &&
           first->block_bytes == requirement->block_bytes &&
           depth_of(first) == depth_of(requirement) && first->workers == requirement->workers &&
           first->overwrite == requirement->overwrite && first->buffered == requirement->buffered &&
           first->size_bytes == requirement->size_bytes &&
           offered_rate(first).unit == offered_rate(requirement).unit &&
           offered_rate(first).value == offered_rate(requirement).value;
}

static struct disk_load load_for(const struct requirement *requirement,
                                 const struct request *request)
{
    struct disk_load load = {.test = MAX(choice_named(disk_test_names, requirement->test), 0),
                             .block_bytes = requirement->block_bytes,
                             .depth = depth_of(requirement),
                             .workers =
                                 requirement->workers ? requirement->workers : request->workers};
    if (load.test == DISK_COMMIT)
        load.commit = requirement->overwrite ? COMMIT_OVERWRITE : COMMIT_APPEND;
    load.log = load.commit == COMMIT_APPEND && requirement->buffered;
    if (load.depth && !load.workers)
        load.workers = 1;
    return load;
}

// Nothing is searched, and what is in flight must drain quickly even on a slow disk.
static void add_quick_look(struct speed_test_list *tests, const struct request *request,
                           const struct mount_trials *trials)
{
    const double rate = trials->readback.bytes / trials->readback.seconds;
    const bool slow = rate < BRISK_BYTES_PER_SECOND;
    const uint64_t block = rate < CRAWLING_BYTES_PER_SECOND ? 16 * KIB : slow ? 64 * KIB : MIB;
    const uint64_t workers = MAX(request->workers, 1);
    const struct disk_load loads[] = {
        {DISK_SEQ_WRITE, COMMIT_ABSENT, MAX(block, trials->direct.alignment_bytes), 4, workers},
        {DISK_RAND_READ, COMMIT_ABSENT, 0, slow ? 8 : 32, workers},
        {DISK_COMMIT, COMMIT_APPEND, 0, 1, workers},
    };
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        LIST_PUSH(*tests, {.load = loads[i]});
}

static struct speed_test_list tests_for(const struct check_job *job,
                                        const struct checklist *checklist)
{
    struct speed_test_list tests = {0};
    FOR_EACH (requirement, checklist->requirements) {
        bool wanted = requirement->test != NULL;
        FOR_EACH (speed, tests)
            wanted &= !answers(&speed, requirement);
        if (wanted)
            LIST_PUSH(tests, {requirement, load_for(requirement, &job->request)});
    }
    if (tests.count == 0)
        add_quick_look(&tests, &job->request, &checklist->trials);
    return tests;
}

// Only a requirement is worth the time and space that it takes to get behind a cache.
static struct disk_options options_for(const struct check_job *job, bool required)
{
    const double given = job->request.seconds;
    const double seconds = given > 0 || required ? given : QUICK_SECONDS;
    return (struct disk_options){.seconds = seconds,
                                 .search_seconds = required ? 0 : seconds,
                                 .user_timed = required && given > 0,
                                 .glance = !required && !(given > 0)};
}

// Under copy on write every overwrite takes new blocks, and every commit some dozens. So there the
// quick look goes once through its span, and has no time for trials after it.
static void write_only_once(struct disk_load *load, struct disk_options *options)
{
    if (!disk_traits[load->test].write_percent)
        return;
    load->once = load->test == DISK_SEQ_WRITE;
    load->ops = load->test == DISK_COMMIT ? QUICK_COMMITS : 0;
    options->search_seconds = NO_TRIAL_SECONDS;
}

static double window_seconds(const struct check_job *job)
{
    return job->request.seconds > 0 ? job->request.seconds : REQUIRED_SECONDS;
}

static struct net_job net_job_for(const struct check_job *job,
                                  const struct requirement *requirement, double seconds)
{
    struct net_job net = {.request = job->request, .peer = job->peer, .token = job->token};
    const int test = choice_named(net_test_names, requirement->test);
    const uint64_t depth = depth_of(requirement);
    net.request.tests = (struct choice_list){1, {test}};
    net.request.seconds = seconds;
    net.request.rates =
        (struct rate_list){offered_rate(requirement).value > 0, {offered_rate(requirement)}};
    net.request.workers = requirement->workers ? requirement->workers : job->request.workers;
    *(test == NET_RR ? &net.requests : &net.blocks) =
        (struct whole_list){requirement->block_bytes > 0, {requirement->block_bytes}};
    *(test == NET_RR ? &net.clients : &net.streams) = (struct whole_list){depth > 0, {depth}};
    return net;
}

static int vet_requirement(const struct check_job *job, const struct requirement *requirement,
                           struct error *error)
{
    if (!is_network(requirement)) {
        const int test = choice_named(disk_test_names, requirement->test);
        if (test >= 0 && disk_traits[test].serial && requirement->depth > 1)
            return REFUSE(error, "%s keeps one operation in flight. Use workers=N for more.",
                          requirement->test);
        return 0;
    }
    if (!job->peer)
        return REFUSE(error, "it needs a far end. Run `ioceil serve` there, and add --peer HOST.");
    if (is_latency_figure(requirement->figure) && test_named(requirement->test) != TEST_RR)
        return REFUSE(error, "%s has no latency. Use rr.", requirement->test);
    const struct net_job net = net_job_for(job, requirement, REQUIRED_SECONDS);
    if (net_job_check(&net, error) < 0)
        return -1;
    return job->request.dry_run ? 0 : net_job_reach(&net, error);
}

int check_speed_vet(const struct check_job *job, struct result *result, struct error *error)
{
    bool uses_peer = false;
    FOR_EACH (requirement, job->requirements) {
        uses_peer |= is_network(requirement);
        if (vet_requirement(job, requirement, error) < 0) {
            error_prefix(error, "cannot measure '%s'", requirement->text);
            return -1;
        }
    }
    if (job->peer && !uses_peer)
        return REFUSE(error, "no requirement uses --peer. Add one such as 'stream >= 1Gbit/s'.");
    struct cpu_list order;
    enum engine engine = job->request.engine;
    if (placement_order(-1, &job->request.cpus, &order, error) < 0)
        return -1;
    return engine_choose(&engine, result, error);
}

// A longer window narrows an interval, but does not mend a suspect figure.
static bool is_too_close(const struct speed_test *speed, const struct checklist *checklist)
{
    if (!speed->measurement || !measurement_is_sound(speed->measurement))
        return false;
    bool open = false;
    FOR_EACH (requirement, checklist->requirements) {
        if (answers(speed, requirement)) {
            enough_weigh(requirement, speed->measurement);
            open |= requirement->outcome == CHECK_CANNOT_TELL;
        }
    }
    return open;
}

static void repeat_on_disk(struct repeat_step *repeat, struct disk_step *first)
{
    struct result *result = repeat->step.list->result;
    struct speed_test *speed = repeat->test;
    // Other hosts may have decided already, and would not come to a common start.
    struct disk_options options = first->options;
    options.scope = SCOPE_STEP;
    for (int attempt = 1;
         attempt < MAX_ATTEMPTS && result->complete && is_too_close(speed, repeat->checklist);
         attempt++) {
        FOR_EACH (earlier, result->measurements)
            if (earlier->scope == SCOPE_TOTAL &&
                earlier->started_at >= speed->measurement->started_at)
                earlier->scope = SCOPE_STEP;
        options.like = speed->measurement;
        options.seconds = 2 * (options.seconds > 0 ? options.seconds : REQUIRED_SECONDS);
        speed->measurement = disk_measure(&first->target->session, &first->load, &options);
    }
}

static int run_repeats(void *data, struct error *error)
{
    struct repeat_step *repeat = data;
    struct disk_step *first = repeat->step.base;
    if (first->measurement)
        repeat->test->measurement =
            result_measurement(repeat->step.list->result, first->measurement->id);
    const int ready = disk_target_enter(first->target, error);
    if (ready > 0)
        repeat_on_disk(repeat, first);
    disk_target_leave(first->target);
    return MIN(ready, 0);
}

// A refusal's remedy names options of `disk`, which are settings here.
static int refuse_as_setting(const struct requirement *requirement, struct error *error)
{
    if (!requirement)
        return -1;
    char *message = text_copy(error->message);
    text_replace(&message, "--block ", "block=");
    text_replace(&message, "--block", "block=");
    text_replace(&message, "--size ", "size=");
    text_replace(&message, "--buffered", "buffered=yes");
    error_set(error, error->kind, "cannot measure '%s': %s", requirement->text, message);
    free(message);
    return -1;
}

// Tests in the same mode share a scratch file.
static struct disk_target *target_for(struct step_list *steps, const char *directory,
                                      const struct disk_mode *mode, struct error *error)
{
    FOR_EACH (step, *steps) {
        struct disk_target *target = step->base ? NULL : ((struct disk_step *)step)->target;
        if (target && target->mode.buffered == mode->buffered &&
            target->mode.target.size == mode->target.size)
            return target;
    }
    return disk_target_add(steps, directory, mode, error);
}

static int add_disk_steps(struct step_list *steps, const struct check_job *job,
                          const struct checklist *checklist, struct speed_test *speed,
                          struct error *error)
{
    static const struct step_type repeat_type = {sizeof(struct repeat_step), .run = run_repeats};
    const struct requirement *required = speed->first;
    const struct disk_mode mode = {{.size = required ? required->size_bytes : 0,
                                    .max_size = required ? 0 : QUICK_SPAN,
                                    .wants_writes = true},
                                   job->request.engine,
                                   &job->request.cpus,
                                   .buffered = required && required->buffered};
    struct disk_target *target = target_for(steps, checklist->target, &mode, error);
    if (target && target->session.stopped)
        return 0;
    struct disk_options options = options_for(job, required);
    if (target && !required && target->session.target.cost > 1)
        write_only_once(&speed->load, &options);
    struct disk_step *first = target ? disk_step_add_rate(target, &speed->load, &options,
                                                          offered_rate(required), NULL, error)
                                     : NULL;
    if (!first)
        return refuse_as_setting(required, error);
    const double longer = required ? window_seconds(job) * ((1 << MAX_ATTEMPTS) - 2) : 0;
    struct repeat_step *repeat = steps_add(steps, &repeat_type, first, longer);
    repeat->test = speed;
    repeat->checklist = checklist;
    target->steps_left++;
    return 0;
}

static int measure_link(const struct check_job *job, const struct checklist *checklist,
                        struct speed_test *speed, struct step_list *steps, struct error *error)
{
    struct result *result = steps->result;
    struct net_job net = net_job_for(job, speed->first, window_seconds(job));
    net.request.dry_run = steps->dry_run;
    for (int attempt = 1;; attempt++) {
        const size_t before = result->measurements.count;
        if (net_job_run(&net, result, error) < 0)
            return -1;
        speed->measurement = NULL;
        for (size_t i = before; i < result->measurements.count; i++)
            if (result->measurements.items[i]->scope == SCOPE_TOTAL)
                speed->measurement = result->measurements.items[i];
        if (attempt == MAX_ATTEMPTS || !result->complete || !is_too_close(speed, checklist))
            break;
        for (size_t i = before; i < result->measurements.count; i++)
            result->measurements.items[i]->scope = SCOPE_STEP;
        net.request.seconds *= 2;
        net.no_gate = true;
    }
    if (speed->measurement && speed->measurement->net->loopback)
        result_note(result, SEVERITY_INFO, "loopback-figure", job->peer,
                    "Run `ioceil serve` on another machine to check a link.",
                    "%s is this machine, so its figures say nothing about a network.", job->peer);
    return 0;
}

static int run_tests(const struct check_job *job, const struct checklist *checklist,
                     const struct speed_test_list *tests, struct step_list *steps,
                     struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < tests->count && status == 0; i++)
        if (!is_network(tests->items[i].first))
            status = add_disk_steps(steps, job, checklist, &tests->items[i], error);
    if (status == 0)
        status = steps_run(steps, error);
    for (size_t i = 0;
         i < tests->count && status == 0 && steps->result->complete && !interrupt_signal(); i++)
        if (is_network(tests->items[i].first))
            status = measure_link(job, checklist, &tests->items[i], steps, error);
    steps_free(steps);
    return status;
}

int check_speed_plan(const struct check_job *job, const struct checklist *checklist,
                     struct result *result, struct error *error)
{
    const struct speed_test_list tests = tests_for(job, checklist);
    const int status =
        run_tests(job, checklist, &tests, &(struct step_list){result, .dry_run = true}, error);
    free(tests.items);
    return status;
}

// The checklist has said these already, with the severity that `check` gives them.
static void drop_repeats(struct result *own, const struct result *result, bool quick)
{
    size_t kept = 0;
    for (size_t i = 0; i < own->findings.count; i++) {
        struct finding *finding = own->findings.items[i];
        // A quick look claims no ceiling, so the size of its file is no news.
        if (result_find(result, finding->id, finding->subject) ||
            (quick && text_equal(finding->id, "small-file")))
            schema_free(&finding_schema, finding);
        else
            own->findings.items[kept++] = finding;
    }
    own->findings.count = kept;
}

static void cite(struct checklist *checklist, const struct speed_test *speed)
{
    if (!speed->measurement)
        return;
    speed->measurement->scope = SCOPE_TOTAL;
    text_list_add(&checklist->measurements, speed->measurement->id);
    FOR_EACH (requirement, checklist->requirements)
        if (answers(speed, requirement))
            requirement->measurement = text_copy(speed->measurement->id);
}

int check_speed_measure(const struct check_job *job, struct checklist *checklist,
                        struct result *result, struct error *error)
{
    struct result *own = result_new(result->command);
    const struct speed_test_list tests = tests_for(job, checklist);
    const bool quick = !tests.items[0].first;
    const int status = run_tests(job, checklist, &tests, &(struct step_list){own}, error);
    checklist->unfinished |= !own->complete || interrupt_signal();
    drop_repeats(own, result, quick);
    schema_free_list(&machine_schema, &own->machines);
    result_absorb(result, own);
    FOR_EACH (speed, tests)
        cite(checklist, &speed);
    free(tests.items);
    return status;
}
