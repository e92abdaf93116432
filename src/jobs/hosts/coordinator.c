#include "jobs/hosts/coordinator.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "model/checklist.h"
#include "model/episode.h"
#include "model/machine.h"
#include "model/pairing.h"
#include "model/plan.h"

#include <stdio.h>

// A start is set this far ahead, beyond the slowest round trip, so that it reaches every host.
#define LEAD_SECONDS 0.04
#define LEAD_SECONDS_PER_HOST 0.001
#define STOPPING_SECONDS 5.0

bool coordinator_skips(const struct coordinator *coordinator, enum hosts_part part)
{
    return choice_list_has(&coordinator->job->skipped, (int)part);
}

struct round coordinator_hosts(const struct coordinator *coordinator)
{
    struct round round = {0};
    for (size_t i = 0; i < coordinator->agents.count; i++)
        if (coordinator->agents.remotes[i].state == REMOTE_IDLE)
            LIST_PUSH(round, &coordinator->agents.remotes[i]);
    return round;
}

static void describe_rounds(const void *data, struct plan *plan)
{
    const struct round_step *step = data;
    plan->test = text_copy(step->test);
    plan->action = text_copy(step->action);
}

static int run_rounds(void *data, struct error *error)
{
    (void)error;
    const struct round_step *step = data;
    step->measure(step);
    return 0;
}

struct round_step *coordinator_add(struct coordinator *coordinator,
                                   void (*measure)(const struct round_step *step), void *state,
                                   const char *test, double seconds, const char *action, ...)
{
    static const struct step_type shown = {sizeof(struct round_step), describe_rounds, run_rounds};
    static const struct step_type unshown = {sizeof(struct round_step), .run = run_rounds};
    struct round_step *step =
        steps_add(&coordinator->steps, test ? &shown : &unshown, NULL, seconds);
    step->measure = measure;
    step->state = state;
    step->test = test;
    va_list arguments;
    va_start(arguments, action);
    vsnprintf(step->action, sizeof step->action, action, arguments);
    va_end(arguments);
    return step;
}

static struct agent_request *request_for(const struct coordinator *coordinator,
                                         struct remote *remote, const char *command,
                                         const char *names, bool wanted)
{
    schema_free(&agent_request_schema, remote->request);
    struct agent_request *request = remote->request = agent_request_new(command);
    request->token = text_copy(coordinator->job->token.text);
    FOR_EACH (option, coordinator->job->options)
        if (text_is_any(option.name, names) == wanted)
            request_option(request, option.name, option.value);
    return request;
}

struct agent_request *remote_request(const struct coordinator *coordinator, struct remote *remote,
                                     const char *command, const char *except)
{
    return request_for(coordinator, remote, command, except, false);
}

struct agent_request *remote_request_with(const struct coordinator *coordinator,
                                          struct remote *remote, const char *command,
                                          const char *only)
{
    return request_for(coordinator, remote, command, only, true);
}

static void open_gate(const struct round *round)
{
    double round_trip = 0;
    FOR_EACH (remote, *round)
        round_trip = fmax(round_trip, remote->clock.round_trip);
    const double lead = LEAD_SECONDS + LEAD_SECONDS_PER_HOST * (double)round->count + round_trip;
    const double start = seconds_of(clock_ns()) + (round->count > 1 ? lead : 0);
    FOR_EACH (remote, *round) {
        if (remote->state != REMOTE_AT_GATE)
            continue;
        struct agent_note go;
        schema_init(&agent_note_schema, &go);
        go.at = start + remote->clock.offset;
        line_send_object(&remote->line, "go", &agent_note_schema, &go);
        remote->state = REMOTE_BUSY;
    }
}

static size_t count_in(const struct round *round, enum remote_state state)
{
    size_t count = 0;
    FOR_EACH (remote, *round)
        count += remote->state == state;
    return count;
}

static void stop(struct coordinator *coordinator, const struct round *round)
{
    FOR_EACH (remote, *round)
        if (remote->state != REMOTE_GONE)
            line_send(&remote->line, "stop", "{}");
    const uint64_t began_ns = clock_ns();
    while (count_in(round, REMOTE_BUSY) + count_in(round, REMOTE_AT_GATE) > 0 &&
           seconds_since(began_ns) < STOPPING_SECONDS)
        agents_turn(&coordinator->agents);
}

// A host that has finished or gone holds nobody up at the gate.
static void await_round(struct coordinator *coordinator, const struct round *round)
{
    while (!interrupt_signal()) {
        if (count_in(round, REMOTE_BUSY) > 0)
            agents_turn(&coordinator->agents);
        else if (count_in(round, REMOTE_AT_GATE) > 0)
            open_gate(round);
        else
            return;
    }
    stop(coordinator, round);
}

static double widest_skew(const struct round *round)
{
    double widest = NAN;
    for (size_t gate = 0;; gate++) {
        double first = NAN;
        double last = NAN;
        FOR_EACH (remote, *round) {
            const double delay = gate < remote->delays.count ? remote->delays.items[gate] : NAN;
            first = fmin(first, delay);
            last = fmax(last, delay);
        }
        if (!known(first) || round->count < 2)
            return widest;
        widest = fmax(widest, last - first);
    }
}

void round_run(struct coordinator *coordinator, struct round *round)
{
    FOR_EACH (remote, *round) {
        result_free(remote->result);
        remote->result = NULL;
        remote->delays.count = 0;
        if (remote->state != REMOTE_IDLE || interrupt_signal())
            continue;
        remote->request->hosts = round->count;
        line_send_object(&remote->line, "run", &agent_request_schema, remote->request);
        remote->state = REMOTE_BUSY;
    }
    if (count_in(round, REMOTE_BUSY) > 0)
        await_round(coordinator, round);
    struct cluster *cluster = coordinator->result->cluster;
    round->skew_seconds = widest_skew(round);
    cluster->start_skew_seconds = fmax(cluster->start_skew_seconds, round->skew_seconds);
}

void coordinator_serve(struct coordinator *coordinator, const char *directory)
{
    struct round round = coordinator_hosts(coordinator);
    token_make(&coordinator->token);
    FOR_EACH (remote, round) {
        const struct agent_service service = {
            remote->record->host, text_copy(remote->given_address),
            directory ? word_pack(directory) : NULL, coordinator->token.text};
        line_send_object(&remote->line, "serve", &agent_service_schema, &service);
        remote->state = REMOTE_BUSY;
        free(service.address);
        free(service.directory);
    }
    progress_activity("starting the servers");
    await_round(coordinator, &round);
    free(round.items);
}

struct cluster_round *round_record(struct coordinator *coordinator, const struct round *round,
                                   enum role pattern, struct measurement *total)
{
    const bool headline = pattern == ROLE_TOGETHER;
    struct cluster_round *record =
        schema_append(&cluster_round_schema, &coordinator->result->cluster->rounds);
    total->scope = headline ? SCOPE_TOTAL : SCOPE_STEP;
    if (!headline && !total->stage)
        total->stage = text_copy(role_names[pattern]);
    // The others had a part of the window to themselves.
    total->incomplete |= count_in(round, REMOTE_GONE) > 0;
    record->pattern = text_copy(role_names[pattern]);
    record->measurement = text_copy(result_add(coordinator->result, total)->id);
    record->hosts = total->nodes;
    record->start_skew_seconds = round->skew_seconds;
    return record;
}

static void put_name(struct result *own, const char *host)
{
    FOR_EACH (measurement, own->measurements)
        text_set(&measurement->host, "%s", host);
    FOR_EACH (finding, own->findings)
        text_set(&finding->host, "%s", host);
    FOR_EACH (verdict, own->verdicts)
        text_set(&verdict->host, "%s", host);
    FOR_EACH (machine, own->machines)
        text_set(&machine->host, "%s", host);
    FOR_EACH (plan, own->plans)
        text_set(&plan->host, "%s", host);
    FOR_EACH (timeline, own->timelines)
        text_set(&timeline->host, "%s", host);
    FOR_EACH (pairing, own->pairings)
        text_set(&pairing->host, "%s", host);
    FOR_EACH (checklist, own->checklists)
        text_set(&checklist->host, "%s", host);
}

static void correct_times(struct result *own, double offset)
{
    FOR_EACH (measurement, own->measurements)
        measurement->started_at -= offset;
    FOR_EACH (timeline, own->timelines)
        timeline->started_at -= offset;
    FOR_EACH (verdict, own->verdicts)
        if (verdict->episode)
            verdict->episode->started_at -= offset;
}

static bool is_new(struct coordinator *coordinator, const struct finding *finding)
{
    const bool failure = finding->severity == SEVERITY_FAILURE;
    char *key = text_format("%s\n%s\n%s", finding->host, finding->id ? finding->id : "",
                            failure && finding->message ? finding->message : "");
    const bool seen = text_map_has(&coordinator->noted, key);
    text_map_place(&coordinator->noted, key);
    free(key);
    return !seen;
}

static void sift_findings(struct coordinator *coordinator, struct result *own, enum keeping keeping)
{
    size_t kept = 0;
    for (size_t i = 0; i < own->findings.count; i++) {
        struct finding *finding = own->findings.items[i];
        const bool wanted = keeping != KEEP_FAILURES || finding->severity == SEVERITY_FAILURE;
        if (wanted && (is_new(coordinator, finding) || keeping == KEEP_ALL_FINDINGS))
            own->findings.items[kept++] = finding;
        else
            schema_free(&finding_schema, finding);
    }
    own->findings.count = kept;
}

// The same fio command from every host would say nothing new.
static void sift_equivalents(struct coordinator *coordinator, const struct result *own)
{
    FOR_EACH (plan, own->plans) {
        if (!plan->equivalent || !text_map_has(&coordinator->noted, plan->equivalent)) {
            text_map_place(&coordinator->noted, plan->equivalent ? plan->equivalent : "");
            continue;
        }
        free(plan->equivalent);
        plan->equivalent = NULL;
    }
}

void remote_file(struct coordinator *coordinator, struct remote *remote,
                 const struct filing *filing, struct selection *figures)
{
    struct result *own = remote->result;
    if (!own)
        return;
    remote->result = NULL;
    if (remote->described)
        schema_free_list(&machine_schema, &own->machines);
    remote->described |= own->machines.count > 0;
    remote->troubled |= !own->complete;
    put_name(own, remote->name);
    correct_times(own, remote->record->clock_offset_seconds);
    sift_findings(coordinator, own, filing->keeping);
    sift_equivalents(coordinator, own);
    FOR_EACH (measurement, own->measurements) {
        if (measurement->scope != SCOPE_TOTAL)
            continue;
        measurement->scope = filing->scope;
        if (!measurement->stage && filing->role != ROLE_OTHER)
            measurement->stage = text_copy(role_names[filing->role]);
        if (figures)
            LIST_PUSH(*figures, measurement);
    }
    result_absorb(coordinator->result, own);
}

void coordinator_slim(const struct coordinator *coordinator, const struct selection *figures)
{
    FOR_EACH (figure, *figures)
        measurement_drop_bulk(result_measurement(coordinator->result, figure->id));
}
