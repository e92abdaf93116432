#include "jobs/check/speed.h"

#include "base/text.h"
#include "diagnose/check/requirements.h"
#include "jobs/disk/measure.h"
#include "jobs/disk/plan.h"
#include "jobs/net/job.h"
#include "run/engine.h"
#include "topo/placement.h"

#include <string.h>

#define QUICK_SECONDS 1.0
#define REQUIRED_SECONDS 2.0
#define MAX_ATTEMPTS 3
#define QUICK_SPAN GIB
#define BRISK_BYTES_PER_SECOND 20e6
#define CRAWLING_BYTES_PER_SECOND 2e6

// One load, and the final measurement of it.
struct speed_test {
    const struct requirement *first; // of those that it answers; NULL in a quick look
    struct disk_load load;
    struct measurement *measurement;
};

struct probe_list {
    struct speed_test *items;
    size_t count;
};

static bool is_network(const struct requirement *requirement)
{
    return requirement && choice_named(net_test_names, requirement->test) >= 0;
}

// At the depth that gives the best rate, latency would be the time spent in our own queue.
static uint64_t depth_of(const struct requirement *requirement)
{
    const int test = choice_named(disk_test_names, requirement->test);
    const bool queues =
        test >= 0 ? !disk_traits[test].serial : test_named(requirement->test) == TEST_RR;
    return requirement->depth ? requirement->depth
                              : queues && is_latency_figure(requirement->figure);
}

static bool answers(const struct speed_test *probe, const struct requirement *requirement)
{
    const struct requirement *first = probe->first;
    return first && text_equal(first->test, requirement->test) &&
           first->block_bytes == requirement->block_bytes &&
           depth_of(first) == depth_of(requirement) && first->workers == requirement->workers &&
           first->overwrite == requirement->overwrite;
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
    if (load.depth && !load.workers)
        load.workers = 1;
    return load;
}

// Nothing is searched, and what is in flight must drain quickly even on a slow disk.
static void add_quick_look(struct probe_list *probes, const struct request *request,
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
        LIST_PUSH(*probes, {.load = loads[i]});
}

static struct probe_list probes_for(const struct check_job *job, const struct checklist *checklist)
{
    struct probe_list probes = {0};
    FOR_EACH (requirement, checklist->requirements) {
        bool wanted = requirement->test != NULL;
        FOR_EACH (probe, probes)
            wanted &= !answers(&probe, requirement);
        if (wanted)
            LIST_PUSH(probes, {requirement, load_for(requirement, &job->request)});
    }
    if (probes.count == 0)
        add_quick_look(&probes, &job->request, &checklist->trials);
    return probes;
}

static struct disk_options options_for(const struct check_job *job, bool required)
{
    const double given = job->request.seconds;
    const double seconds = given > 0 ? given : required ? REQUIRED_SECONDS : QUICK_SECONDS;
    return (struct disk_options){.seconds = seconds, .search_seconds = required ? 0 : seconds};
}

static struct net_job net_job_for(const struct check_job *job,
                                  const struct requirement *requirement, double seconds)
{
    struct net_job net = {.request = job->request, .peer = job->peer, .token = job->token};
    const int test = choice_named(net_test_names, requirement->test);
    const uint64_t depth = depth_of(requirement);
    net.request.tests = (struct choice_list){1, {test}};
    net.request.seconds = seconds;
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

double check_speed_seconds(const struct check_job *job, const struct checklist *checklist)
{
    const struct probe_list probes = probes_for(job, checklist);
    double seconds = 0;
    FOR_EACH (probe, probes) {
        const struct disk_options options = options_for(job, probe.first);
        seconds += disk_measure_seconds(&probe.load, &options);
    }
    free(probes.items);
    return seconds;
}

// Free it with close_session, whatever *status is.
static struct disk_session *open_session(const struct check_job *job, const char *directory,
                                         struct result *result, int *status, struct error *error)
{
    const struct disk_mode mode = {{.wants_writes = true}, job->request.engine, &job->request.cpus};
    struct disk_session *session = alloc_zeroed(1, sizeof *session);
    *status = disk_session_open(session, directory, &mode, result, error);
    return session;
}

static void close_session(struct disk_session *session)
{
    disk_session_close(session);
    free(session);
}

static int plan_probe(const struct check_job *job, struct disk_session *session,
                      struct speed_test *probe, struct error *error)
{
    const struct disk_options options = options_for(job, probe->first);
    if (is_network(probe->first)) {
        struct net_job net = net_job_for(job, probe->first, options.seconds);
        net.request.dry_run = true;
        return net_job_run(&net, session->result, error);
    }
    disk_load_choose(session, &probe->load);
    if (disk_load_check(session, &probe->load, error) < 0) {
        if (!probe->first)
            return -1;
        // The remedy names options of `disk`, which are settings here.
        const struct error cause = *error;
        const char *remedy = strstr(cause.message, "--block");
        while (remedy && remedy > cause.message && !text_starts(remedy, ". "))
            remedy--;
        if (remedy)
            error_set(error, cause.kind, "%.*s. Change its block=.", (int)(remedy - cause.message),
                      cause.message);
        error_prefix(error, "cannot measure '%s'", probe->first->text);
        return -1;
    }
    const double longer = probe->first ? options.seconds * ((1 << MAX_ATTEMPTS) - 2) : 0;
    disk_plan_add(session, &probe->load, &options,
                  disk_measure_seconds(&probe->load, &options) + longer);
    return 0;
}

int check_speed_plan(const struct check_job *job, struct checklist *checklist,
                     struct result *result, struct error *error)
{
    int status;
    struct disk_session *session = open_session(job, checklist->target, result, &status, error);
    const struct probe_list probes = probes_for(job, checklist);
    for (size_t i = 0; i < probes.count && status == 0 && !session->stopped; i++)
        status = plan_probe(job, session, &probes.items[i], error);
    close_session(session);
    free(probes.items);
    return status;
}

// A longer window narrows an interval, but does not mend a suspect figure.
static bool is_too_close(const struct speed_test *probe, const struct checklist *checklist)
{
    if (!probe->measurement || !measurement_is_sound(probe->measurement))
        return false;
    bool open = false;
    FOR_EACH (requirement, checklist->requirements) {
        if (answers(probe, requirement)) {
            enough_weigh(requirement, probe->measurement);
            open |= requirement->outcome == CHECK_CANNOT_TELL;
        }
    }
    return open;
}

static int measure_once(const struct check_job *job, struct disk_session *session,
                        struct speed_test *probe, const struct disk_options *options,
                        struct error *error)
{
    if (!is_network(probe->first)) {
        probe->measurement = disk_measure(session, &probe->load, options);
        return 0;
    }
    struct result *result = session->result;
    const size_t before = result->measurements.count;
    struct net_job net = net_job_for(job, probe->first, options->seconds);
    net.no_gate = options->scope == SCOPE_STEP;
    const int status = net_job_run(&net, result, error);
    probe->measurement = NULL;
    for (size_t i = before; i < result->measurements.count; i++)
        if (result->measurements.items[i]->scope == SCOPE_TOTAL)
            probe->measurement = result->measurements.items[i];
    if (probe->measurement && probe->measurement->net->loopback &&
        !result_find(result, "loopback-figure", job->peer))
        result_note(result, SEVERITY_INFO, "loopback-figure", job->peer,
                    "Run `ioceil serve` on another machine to check a link.",
                    "%s is this machine, so its figures say nothing about a network.", job->peer);
    return status;
}

static int measure_probe(const struct check_job *job, const struct checklist *checklist,
                         struct disk_session *session, struct speed_test *probe,
                         struct error *error)
{
    struct result *result = session->result;
    struct disk_options options = options_for(job, probe->first);
    for (int attempt = 1;; attempt++) {
        const size_t before = result->measurements.count;
        if (measure_once(job, session, probe, &options, error) < 0)
            return -1;
        if (attempt == MAX_ATTEMPTS || !result->complete || !is_too_close(probe, checklist))
            return 0;
        for (size_t i = before; i < result->measurements.count; i++)
            result->measurements.items[i]->scope = SCOPE_STEP;
        options.like = probe->measurement;
        options.seconds *= 2;
        // Other hosts may have decided already, and would not come to a common start.
        options.scope = SCOPE_STEP;
    }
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

static void cite(struct checklist *checklist, const struct speed_test *probe)
{
    if (!probe->measurement)
        return;
    probe->measurement->scope = SCOPE_TOTAL;
    text_list_add(&checklist->measurements, probe->measurement->id);
    FOR_EACH (requirement, checklist->requirements)
        if (answers(probe, requirement))
            requirement->measurement = text_copy(probe->measurement->id);
}

int check_speed_measure(const struct check_job *job, struct checklist *checklist,
                        struct result *result, struct error *error)
{
    struct result *own = result_new(result->command);
    int status;
    struct disk_session *session = open_session(job, checklist->target, own, &status, error);
    const struct probe_list probes = probes_for(job, checklist);
    const bool quick = !probes.items[0].first;
    // Reserving and freeing the full span can take longer than the look itself.
    if (quick)
        session->target.size = MIN(session->target.size, QUICK_SPAN);
    for (size_t i = 0; i < probes.count && status == 0 && own->complete; i++)
        status = measure_probe(job, checklist, session, &probes.items[i], error);
    close_session(session);

    checklist->unfinished |= !own->complete;
    drop_repeats(own, result, quick);
    schema_free_list(&machine_schema, &own->machines);
    result_absorb(result, own);
    FOR_EACH (probe, probes)
        cite(checklist, &probe);
    free(probes.items);
    return status;
}
