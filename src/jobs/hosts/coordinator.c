#include "jobs/hosts/coordinator.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"

#include <stdio.h>

// A start is set this far ahead, beyond the slowest round trip, so that it reaches every host.
#define LEAD_SECONDS 0.04
#define LEAD_SECONDS_PER_HOST 0.001
#define STOPPING_SECONDS 5.0

bool coordinator_skips(const struct coordinator *coordinator, enum hosts_part part)
{
    return choice_list_has(&coordinator->job->skipped, (int)part);
}

static bool lists(const char *list, const char *name)
{
    struct text_list names = {0};
    text_split(list, "|", &names);
    const bool listed = text_list_has(&names, name);
    text_list_free(&names);
    return listed;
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
        if (lists(names, option.name) == wanted)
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
                                   const char *pattern, struct measurement *total)
{
    const bool headline = text_equal(pattern, role_names[ROLE_TOGETHER]);
    struct cluster_round *record =
        schema_append(&cluster_round_schema, &coordinator->result->cluster->rounds);
    total->scope = headline ? SCOPE_TOTAL : SCOPE_STEP;
    if (!headline && !total->stage)
        total->stage = text_copy(pattern);
    // The others had a part of the window to themselves.
    total->incomplete |= count_in(round, REMOTE_GONE) > 0;
    record->pattern = text_copy(pattern);
    record->measurement = text_copy(result_add(coordinator->result, total)->id);
    record->hosts = total->nodes;
    record->start_skew_seconds = round->skew_seconds;
    return record;
}
