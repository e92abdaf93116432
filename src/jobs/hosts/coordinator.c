#include "jobs/hosts/coordinator.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "model/plan.h"

#include <string.h>

// A start is set this far ahead, beyond the slowest round trip, so that it reaches every host.
#define LEAD_SECONDS 0.04
#define LEAD_SECONDS_PER_HOST 0.001
#define STOPPING_SECONDS 5.0

bool campaign_skips(const struct campaign *campaign, enum hosts_part part)
{
    const struct choice_list *skipped = &campaign->job->skipped;
    size_t i = 0;
    while (i < skipped->count && skipped->items[i] != (int)part)
        i++;
    return i < skipped->count;
}

static bool lists(const char *list, const char *separators, const char *name)
{
    struct text_list names = {0};
    text_split(list, separators, &names);
    const bool listed = text_list_has(&names, name);
    text_list_free(&names);
    return listed;
}

bool campaign_tests(const struct campaign *campaign, const char *test, bool usual)
{
    const struct typed_option *tests = hosts_job_option(campaign->job, "test");
    return tests ? lists(tests->value, ", ", test) : usual;
}

struct round campaign_hosts(const struct campaign *campaign)
{
    struct round round = {0};
    for (size_t i = 0; i < campaign->fleet.count; i++)
        if (campaign->fleet.members[i].state == MEMBER_IDLE)
            LIST_PUSH(round, &campaign->fleet.members[i]);
    return round;
}

void campaign_plan(struct campaign *campaign, const char *test, double seconds, const char *action,
                   ...)
{
    campaign->planned_seconds += seconds;
    progress_expect(campaign->planned_seconds);
    if (!campaign->dry_run)
        return;
    struct plan *plan = shape_append(&plan_shape, &campaign->result->plans);
    va_list arguments;
    va_start(arguments, action);
    plan->action = text_vformat(action, arguments);
    va_end(arguments);
    plan->test = text_copy(test);
    plan->seconds = seconds;
}

static struct agent_order *order_for(const struct campaign *campaign, struct member *member,
                                     const char *command, const char *names, bool wanted)
{
    shape_free(&agent_order_shape, member->order);
    struct agent_order *order = member->order = order_new(command);
    order->token = text_copy(campaign->job->token.text);
    FOR_EACH (option, campaign->job->options)
        if (lists(names, "|", option.name) == wanted)
            order_option(order, option.name, option.value);
    return order;
}

struct agent_order *member_order(const struct campaign *campaign, struct member *member,
                                 const char *command, const char *except)
{
    return order_for(campaign, member, command, except, false);
}

struct agent_order *member_order_with(const struct campaign *campaign, struct member *member,
                                      const char *command, const char *only)
{
    return order_for(campaign, member, command, only, true);
}

static void open_gate(const struct round *round)
{
    double round_trip = 0;
    FOR_EACH (member, *round)
        round_trip = fmax(round_trip, member->clock.round_trip);
    const double lead = LEAD_SECONDS + LEAD_SECONDS_PER_HOST * (double)round->count + round_trip;
    const double start = seconds_of(clock_ns()) + (round->count > 1 ? lead : 0);
    FOR_EACH (member, *round) {
        if (member->state != MEMBER_AT_GATE)
            continue;
        struct agent_note go;
        shape_init(&agent_note_shape, &go);
        go.at = start + member->clock.offset;
        line_send_object(&member->line, "go", &agent_note_shape, &go);
        member->state = MEMBER_BUSY;
    }
}

static size_t count_in(const struct round *round, enum member_state state)
{
    size_t count = 0;
    FOR_EACH (member, *round)
        count += member->state == state;
    return count;
}

static void stop(struct campaign *campaign, const struct round *round)
{
    FOR_EACH (member, *round)
        if (member->state != MEMBER_GONE)
            line_send(&member->line, "stop", "{}");
    const uint64_t began_ns = clock_ns();
    while (count_in(round, MEMBER_BUSY) + count_in(round, MEMBER_AT_GATE) > 0 &&
           seconds_since(began_ns) < STOPPING_SECONDS)
        fleet_turn(&campaign->fleet);
}

// A host that has finished or gone holds nobody up at the gate.
static void await_round(struct campaign *campaign, const struct round *round)
{
    while (!interrupt_signal()) {
        if (count_in(round, MEMBER_BUSY) > 0)
            fleet_turn(&campaign->fleet);
        else if (count_in(round, MEMBER_AT_GATE) > 0)
            open_gate(round);
        else
            return;
    }
    stop(campaign, round);
}

static double widest_skew(const struct round *round)
{
    double widest = NAN;
    for (size_t gate = 0;; gate++) {
        double first = NAN;
        double last = NAN;
        FOR_EACH (member, *round) {
            const double delay = gate < member->delays.count ? member->delays.items[gate] : NAN;
            first = fmin(first, delay);
            last = fmax(last, delay);
        }
        if (!known(first) || round->count < 2)
            return widest;
        widest = fmax(widest, last - first);
    }
}

void round_run(struct campaign *campaign, struct round *round)
{
    FOR_EACH (member, *round) {
        result_free(member->result);
        member->result = NULL;
        member->delays.count = 0;
        if (member->state != MEMBER_IDLE || interrupt_signal())
            continue;
        line_send_object(&member->line, "run", &agent_order_shape, member->order);
        member->state = MEMBER_BUSY;
    }
    if (count_in(round, MEMBER_BUSY) > 0)
        await_round(campaign, round);
    struct cluster *cluster = campaign->result->cluster;
    round->skew_seconds = widest_skew(round);
    cluster->start_skew_seconds = fmax(cluster->start_skew_seconds, round->skew_seconds);
}

void campaign_serve(struct campaign *campaign, const char *directory)
{
    struct round round = campaign_hosts(campaign);
    token_make(&campaign->token);
    FOR_EACH (member, round) {
        const struct agent_service service = {
            member->record->host, text_copy(member->given_address),
            directory ? word_pack(directory) : NULL, campaign->token.text};
        line_send_object(&member->line, "serve", &agent_service_shape, &service);
        member->state = MEMBER_BUSY;
        free(service.address);
        free(service.directory);
    }
    progress_activity("starting the servers");
    await_round(campaign, &round);
    free(round.items);
}

struct cluster_round *round_record(struct campaign *campaign, const struct round *round,
                                   const char *pattern, struct measurement *total)
{
    const bool headline = text_equal(pattern, STAGE_TOGETHER);
    struct cluster_round *record =
        shape_append(&cluster_round_shape, &campaign->result->cluster->rounds);
    total->scope = headline ? SCOPE_TOTAL : SCOPE_STEP;
    if (!headline && !total->stage)
        total->stage = text_copy(pattern);
    // The others had a part of the window to themselves.
    total->incomplete |= count_in(round, MEMBER_GONE) > 0;
    record->pattern = text_copy(pattern);
    record->measurement = text_copy(result_add(campaign->result, total)->id);
    record->hosts = total->nodes;
    record->start_skew_seconds = round->skew_seconds;
    return record;
}
