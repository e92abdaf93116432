#include "jobs/contention/contender.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/run.h"
#include "jobs/disk/search.h"
#include "model/json.h"
#include "process/helper.h"
#include "run/leftovers.h"

#include <string.h>

#define MAX_SPAN_BYTES GIB
#define MAX_WORKERS_EACH 4
#define FILLING_SECONDS 0.7
#define SEARCH_SECONDS 1.0
#define NET_TRIAL_SECONDS 0.4
#define WARM_UP_SECONDS 0.3
// For the second of a pair to get its workers ready, or to connect.
#define DISK_LEAD_SECONDS 0.03
#define NET_LEAD_SECONDS 0.25
#define PARTNER_GRACE_SECONDS 40

static const enum disk_test disk_tests[] = {
    [MATRIX_SEQ_READ] = DISK_SEQ_READ,
    [MATRIX_RAND_READ] = DISK_RAND_READ,
    [MATRIX_SEQ_WRITE] = DISK_SEQ_WRITE,
};

static bool wants_writes(const struct contention_job *job)
{
    const struct choice_list *tests = &job->request.tests;
    return tests->count > 0 ? choice_list_has(tests, MATRIX_SEQ_WRITE) : job->peer != NULL;
}

int contender_open(struct contender *contender, const struct contention_job *job, size_t index,
                   struct result *result, struct error *error)
{
    if (index == job->directory_count) {
        contender->name = job->peer;
        contender->net = (struct net_job){.request.engine = job->request.engine,
                                          .peer = job->peer,
                                          .token = job->token,
                                          .scope = SCOPE_STEP,
                                          .no_gate = true,
                                          .warm_up_seconds = WARM_UP_SECONDS};
        if (net_job_check(&contender->net, error) < 0)
            return -1;
        return job->request.dry_run ? 0 : net_job_reach(&contender->net, error);
    }
    const struct disk_mode mode = {
        .target = {.wants_writes = wants_writes(job), .dry_run = job->request.dry_run},
        .engine = job->request.engine,
        .cpus = &job->request.cpus};
    contender->name = job->directories[index];
    leftovers_sweep(contender->name, job->request.dry_run, result);
    contender->session = alloc_zeroed(1, sizeof *contender->session);
    if (disk_session_open(contender->session, contender->name, &mode, result, error) < 0)
        return -1;
    // Several may be on one file system, and together they keep to one scratch file's room.
    struct target *target = &contender->session->target;
    if (target->kind == TARGET_DIRECTORY)
        target_resize(target, MIN(target->size / job->directory_count, MAX_SPAN_BYTES));
    return 0;
}

void contender_close(struct contender *contender)
{
    if (contender->session)
        disk_session_close(contender->session);
    free(contender->session);
}

// A load gets at most half of the CPUs, alone too, so that a pair need not share any.
static size_t cpus_each(const struct contender_options *options)
{
    return CLAMP(options->cpus->count / 2, 1, MAX_WORKERS_EACH);
}

static void give_cpus(struct contender *contender, const struct contender_options *options,
                      bool second)
{
    struct cpu_list *own =
        contender->session ? &contender->session->cpus : &contender->net.request.cpus;
    own->count = cpus_each(options);
    for (size_t i = 0; i < own->count; i++)
        own->ids[i] = options->cpus->ids[(second * own->count + i) % options->cpus->count];
}

static const struct measurement *last_sound(const struct result *result)
{
    const size_t count = result->measurements.count;
    return result->complete && !interrupt_signal() && count > 0
               ? result->measurements.items[count - 1]
               : NULL;
}

static int run_net(struct contender *contender, double seconds, const char *stage,
                   struct result *result, struct error *error)
{
    contender->net.request.seconds = seconds;
    contender->net.stage = stage;
    if (net_job_run(&contender->net, result, error) < 0)
        return -1;
    if (last_sound(result))
        schema_clear(&distribution_schema,
                     &result->measurements.items[result->measurements.count - 1]->histogram);
    return 0;
}

int contender_tune(struct contender *contender, enum matrix_test test,
                   const struct contender_options *options, struct error *error)
{
    give_cpus(contender, options, !contender->session);
    if (!contender->session) {
        contender->net.reverse = test != MATRIX_SEQ_WRITE;
        if (contender->net.streams.count > 0)
            return 0;
        if (run_net(contender, NET_TRIAL_SECONDS, "search", options->result, error) < 0)
            return -1;
        const struct measurement *best = last_sound(options->result);
        contender->net.streams = (struct whole_list){1, {best ? MAX(best->streams, 1) : 1}};
        return 0;
    }
    contender->load =
        (struct disk_load){disk_tests[test], .block_bytes = 4 * KIB, .workers = cpus_each(options),
                           .overwrite = test == MATRIX_SEQ_WRITE};
    if (!disk_prepare(contender->session, &contender->load, FILLING_SECONDS, 0))
        return 0;
    if (test != MATRIX_RAND_READ)
        contender->load.block_bytes = 0;
    struct disk_search search;
    disk_search_start(&search, contender->session, SEARCH_SECONDS);
    disk_search_run(&search, &contender->load);
    disk_search_end(&search);
    return 0;
}

// A window plan's `on_phase`, with the watch as its context.
static void cpu_watch_read(void *context, enum phase phase)
{
    struct cpu_watch *watch = context;
    if (phase != PHASE_WARM_UP)
        cpu_times_read(phase == PHASE_WINDOW ? watch->before : watch->after, MAX_CPUS);
}

struct cpu_use cpu_watch_use(const struct cpu_watch *watch, const struct cpu_list *allowed)
{
    const struct cpu_times ours = cpu_times_over(allowed, watch->after, watch->before);
    struct cpu_use use = {cpu_busy_seconds(&ours) / cpu_granted_seconds(&ours)};
    // Interrupts land where they are routed, which need not be a CPU of ours.
    for (size_t id = 0; id < MAX_CPUS; id++) {
        const struct cpu_times spent = cpu_times_since(&watch->after[id], &watch->before[id]);
        use.interrupt_share =
            fmax(use.interrupt_share, cpu_interrupt_seconds(&spent) / cpu_granted_seconds(&spent));
    }
    return use;
}

// `watch` may be NULL.
static void run_disk(struct contender *contender, double seconds, const char *stage,
                     struct cpu_watch *watch)
{
    const struct window_plan plan = {.warm_up_seconds = WARM_UP_SECONDS,
                                     .seconds = seconds,
                                     .on_phase = watch ? cpu_watch_read : NULL,
                                     .context = watch};
    struct measurement *measurement = disk_run(contender->session, &contender->load, &plan);
    if (!measurement)
        return;
    measurement->scope = SCOPE_STEP;
    measurement->stage = text_copy(stage);
    schema_clear(&distribution_schema, &measurement->histogram);
    disk_judge_trust(measurement);
    result_add(contender->session->result, measurement);
    // Once is enough to say why its figures are not to be believed.
    if (measurement->trust == TRUST_SUSPECT && !contender->doubted)
        disk_note_findings(contender->session->result, measurement);
    contender->doubted |= measurement->trust == TRUST_SUSPECT;
}

int contender_run_alone(struct contender *contender, const struct contender_options *options,
                        const struct measurement **measurement, struct error *error)
{
    contender->net.start_at_ns = 0;
    if (contender->session)
        run_disk(contender, options->seconds, "alone", NULL);
    else if (run_net(contender, options->seconds, "alone", options->result, error) < 0)
        return -1;
    *measurement = last_sound(options->result);
    return 0;
}

// The second of a pair, which runs as a helper call.
struct partner {
    struct contender *contender;
    const struct contender_options *options;
    uint64_t start_ns;
    struct blob reply; // its result, as JSON
};

static int be_partner(void *data, struct error *error)
{
    struct partner *partner = data;
    struct contender *contender = partner->contender;
    const double seconds = partner->options->seconds;
    struct result *result = result_new("contention");
    if (contender->session) {
        contender->session->result = result;
        clock_sleep_until(partner->start_ns);
        run_disk(contender, seconds, "paired", NULL);
    } else {
        contender->net.start_at_ns = partner->start_ns;
        if (run_net(contender, seconds, "paired", result, error) < 0) {
            result->complete = false;
            result_note(result, SEVERITY_FAILURE, "peer-lost", contender->name, NULL, "%s",
                        error->message);
        }
    }
    schema_free_list(&machine_schema, &result->machines);
    char *text = schema_to_text(&result_schema, result, false);
    partner->reply = (struct blob){text, strlen(text)};
    return 0;
}

static int absorb_reply(const struct blob *reply, const struct contender *partner,
                        struct result *result, struct error *error)
{
    struct result *theirs = reply->length ? result_parse(reply->bytes, reply->length, error) : NULL;
    if (!theirs)
        return FAIL(error, "the load on %s ended without a result. Check `dmesg`.", partner->name);
    // Its other findings were made when it ran alone.
    if (theirs->complete)
        schema_free_list(&finding_schema, &theirs->findings);
    else if (partner->session)
        partner->session->target.stalled = result_find(theirs, "stalled", NULL) != NULL;
    result_absorb(result, theirs);
    return 0;
}

int contender_run_pair(struct contender *first, struct contender *second,
                       const struct contender_options *options, struct pair_outcome *outcome,
                       struct error *error)
{
    give_cpus(first, options, false);
    give_cpus(second, options, true);
    const uint64_t start_ns =
        clock_ns() + ns_of(second->session ? DISK_LEAD_SECONDS : NET_LEAD_SECONDS);
    struct partner partner = {second, options, start_ns};
    struct helper_call call = {.run = be_partner, .data = &partner, .blob = &partner.reply};
    struct helper helper;
    if (helper_start(&helper, &call, error) < 0)
        return -1;
    struct cpu_watch *watch = alloc_zeroed(1, sizeof *watch);
    clock_sleep_until(start_ns);
    run_disk(first, options->seconds, "paired", watch);
    *outcome = (struct pair_outcome){last_sound(options->result), NULL,
                                     cpu_watch_use(watch, options->cpus)};
    free(watch);
    call.seconds = options->result->complete ? PARTNER_GRACE_SECONDS : 0;
    int status = 0;
    if (helper_finish(&helper, &call, error) != HELPER_STALLED || outcome->first)
        status = absorb_reply(&partner.reply, second, options->result, error);
    outcome->second = status == 0 ? last_sound(options->result) : NULL;
    free(partner.reply.bytes);
    return status;
}
