// Disks: each host alone, which is its one search; then each load on 1, 2, 4... hosts together.
#include "jobs/hosts/coordinator.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/hosts.h"
#include "diagnose/hosts/total.h"
#include "model/disk_detail.h"
#include "model/host_loads.h"

#include <string.h>

#define AS_FAST_AS_ALONE 0.85
#define OPTIONS_OF_A_REPEAT "buffered|poll|sqpoll|no-op|cpus|engine"

// One test on one target. The arrays have a place for each host.
struct load {
    struct coordinator *coordinator;
    const struct measurement *first, **alone, **together;
    double losses;
};

struct disk_rounds {
    struct coordinator *coordinator;
    struct selection figures; // of the user's own command, on each host
    LIST(struct load) loads;
};

// The user's own command, but for a survey's stream test where that runs between the hosts.
static struct round request_whole(const struct coordinator *coordinator, bool dry_run)
{
    const struct hosts_job *job = coordinator->job;
    const struct round round = coordinator_hosts(coordinator);
    FOR_EACH (remote, round) {
        struct agent_request *request = remote_request(
            coordinator, remote, job->command, job->net_is_part ? "test|dry-run" : "dry-run");
        if (job->net_is_part)
            request_option(request, "test", job->other_tests);
        if (dry_run)
            request_option(request, "dry-run", NULL);
        if (job->job_file)
            request_file(request, NULL, "the jobs as sent", job->job_file);
        for (size_t i = 0; i < job->operands.count && !job->job_file; i++)
            request_operand(request, job->operands.items[i]);
    }
    return round;
}

// A result holds a path as UTF-8, which the path itself need not be.
static const char *path_of(const struct hosts_job *job, const char *target)
{
    FOR_EACH (operand, job->operands) {
        char *shown = text_as_utf8(operand);
        const bool same = text_equal(shown, target);
        free(shown);
        if (same)
            return operand;
    }
    return target;
}

static void request_repeat(const struct coordinator *coordinator, struct remote *remote,
                           const struct measurement *alone)
{
    struct agent_request *request =
        remote_request_with(coordinator, remote, "disk", OPTIONS_OF_A_REPEAT);
    request->brief = true;
    request_option(request, "test", alone->test);
    request_number(request, "time", coordinator->seconds, "s");
    request_number(request, "block", (double)alone->block_bytes, "");
    request_number(request, "depth", (double)alone->depth, "");
    request_number(request, "workers", (double)alone->workers, "");
    if (alone->disk->commit)
        request_option(request, "commit", commit_shape_names[alone->disk->commit]);
    if (alone->disk->read_percent)
        request_number(request, "reads", (double)alone->disk->read_percent, "");
    if (known(alone->offered_ops_per_second))
        request_number(request, "rate", alone->offered_ops_per_second, "/s");
    const struct typed_option *size = hosts_job_option(coordinator->job, "size");
    if (size && !strchr(size->value, ','))
        request_option(request, "size", size->value);
    else if (size && alone->disk->span_bytes > 0)
        request_number(request, "size", alone->disk->span_bytes, "");
    if (alone->target)
        request_operand(request, path_of(coordinator->job, alone->target));
}

// `files` gives a figure for each of its phases, which its stage names.
static const char *phase_of(const struct measurement *figure)
{
    return test_of(figure) == TEST_FILES ? figure->stage : NULL;
}

// A run tries more depth after its window, when the other hosts are stopping, and takes the gain
// for a lack of depth. The search that the host made alone knows better.
static void correct_limit(struct measurement *figure, const struct measurement *alone)
{
    if (figure->limit != CAUSE_CONCURRENCY || alone->limit == CAUSE_CONCURRENCY)
        return;
    const double share = rate_of(figure) / rate_of(alone);
    figure->limit = share < AS_FAST_AS_ALONE ? CAUSE_DISK : alone->limit;
    figure->disk->deeper_gain = figure->disk->wider_gain = NAN;
    text_set(&figure->limit_evidence,
             "Beside the other hosts it reached %s of its rate alone, at the same depth.",
             format_percent(share).text);
}

// Leaves each host's figure in its place in `figures`, and returns them as a list too.
static struct selection repeat(const struct load *load, struct round *round, enum role stage,
                               const struct measurement **figures)
{
    struct coordinator *coordinator = load->coordinator;
    struct selection parts = {0};
    FOR_EACH (remote, *round)
        request_repeat(coordinator, remote, load->alone[remote->index]);
    progress_activity("%s on %zu hosts together", load->first->test, round->count);
    round_run(coordinator, round);
    FOR_EACH (remote, *round) {
        struct selection own = {0};
        figures[remote->index] = NULL;
        remote_file(coordinator, remote, &(struct filing){SCOPE_STEP, stage}, &own);
        FOR_EACH (figure, own)
            if (text_equal(phase_of(figure), phase_of(load->first)))
                figures[remote->index] = figure;
        const struct measurement *part = figures[remote->index];
        if (part && part->disk)
            correct_limit(result_measurement(coordinator->result, part->id),
                          load->alone[remote->index]);
        if (part)
            LIST_PUSH(parts, part);
        free((void *)own.items);
    }
    return parts;
}

static struct measurement *total_of(const struct selection *parts)
{
    struct measurement *total = total_over_common_window(parts);
    total->name = text_copy(parts->items[0]->name);
    total->stage = text_copy(phase_of(parts->items[0]));
    return total;
}

static void run_together(struct load *load, struct round *round, enum role pattern)
{
    const struct selection parts = repeat(load, round, pattern, load->together);
    if (parts.count == 0)
        return;
    struct measurement *total = total_of(&parts);
    FOR_EACH (name, load->first->searched)
        text_list_add(&total->searched, name);
    total->offered_share = load->first->offered_share;
    double alone = 0;
    FOR_EACH (remote, *round)
        alone += load->together[remote->index] ? rate_of(load->alone[remote->index]) : 0;
    round_record(load->coordinator, round, pattern, total)->efficiency = rate_of(total) / alone;
    coordinator_slim(load->coordinator, &parts);
    free((void *)parts.items);
}

// A host whose disk failed or stalled is not loaded again.
static struct round able_hosts(const struct load *load)
{
    const struct round all = coordinator_hosts(load->coordinator);
    struct round able = {0};
    FOR_EACH (remote, all)
        if (load->alone[remote->index] && !load->alone[remote->index]->incomplete &&
            !remote->troubled)
            LIST_PUSH(able, remote);
    free(all.items);
    return able;
}

// The first row of the scaling table has been measured already.
static void record_first_alone(const struct load *load)
{
    const struct round able = able_hosts(load);
    if (able.count > 1) {
        const struct selection one = {load->alone + able.items[0]->index, 1};
        round_record(load->coordinator, &(struct round){able.items, 1, NAN}, ROLE_HOSTS,
                     total_of(&one))
            ->efficiency = 1;
    }
    free(able.items);
}

static void scale(struct load *load)
{
    if (!coordinator_skips(load->coordinator, PART_SCALING) && !interrupt_signal())
        record_first_alone(load);
    size_t size = coordinator_skips(load->coordinator, PART_SCALING) ? MAX_HOSTS : 2;
    for (bool last = false; !last && !interrupt_signal(); size *= 2) {
        struct round round = able_hosts(load);
        last = size >= round.count;
        round.count = MIN(size, round.count);
        run_together(load, &round, last ? ROLE_TOGETHER : ROLE_HOSTS);
        free(round.items);
    }
}

static bool try_jointly(void *context, const size_t *hosts, size_t count, double *rates)
{
    const struct load *load = context;
    struct agents *agents = &load->coordinator->agents;
    struct round round = {0};
    for (size_t i = 0; i < count; i++)
        if (!agents->remotes[hosts[i]].troubled)
            LIST_PUSH(round, &agents->remotes[hosts[i]]);
    const struct measurement **figures = alloc_zeroed(agents->count, sizeof(void *));
    const struct selection parts = repeat(load, &round, ROLE_GROUPING, figures);
    for (size_t i = 0; i < count; i++) {
        const struct measurement *figure = figures[hosts[i]];
        rates[i] = figure && measurement_is_sound(figure) ? rate_of(figure) : NAN;
    }
    coordinator_slim(load->coordinator, &parts);
    free((void *)parts.items);
    free((void *)figures);
    free(round.items);
    return !interrupt_signal();
}

static struct channel_evidence evidence_of(const struct load *load)
{
    return (struct channel_evidence){load->coordinator->agents.count, load->alone, load->together};
}

// Once for each target, with the load under which the hosts lost most.
static void find_groups(const struct round_step *step)
{
    const struct disk_rounds *rounds = step->state;
    struct load *loads = rounds->loads.items;
    for (size_t i = 0; i < rounds->loads.count && !interrupt_signal(); i++) {
        bool worst = loads[i].losses > 0;
        for (size_t other = 0; other < rounds->loads.count; other++)
            if (text_equal(loads[other].first->target, loads[i].first->target))
                worst &= other < i ? loads[other].losses < loads[i].losses
                                   : loads[other].losses <= loads[i].losses;
        const struct channel_evidence evidence = evidence_of(&loads[i]);
        if (worst)
            diagnose_shared_channels(rounds->coordinator->result, &evidence, try_jointly,
                                     &loads[i]);
    }
}

static struct load load_from(struct coordinator *coordinator, const struct selection *figures)
{
    const struct agents *agents = &coordinator->agents;
    struct load load = {coordinator, figures->items[0], alloc_zeroed(agents->count, sizeof(void *)),
                        alloc_zeroed(agents->count, sizeof(void *))};
    // Both are in the order of the hosts.
    for (size_t i = 0, next = 0; i < agents->count && next < figures->count; i++)
        if (text_equal(figures->items[next]->host, agents->remotes[i].name))
            load.alone[i] = figures->items[next++];
    return load;
}

static void repeat_together(const struct round_step *step)
{
    struct disk_rounds *rounds = step->state;
    struct host_loads sorted = host_loads_sort(&rounds->figures);
    FOR_EACH (figures, sorted) {
        if (!figures.items[0]->disk || !figures.items[0]->test)
            continue;
        struct load load = load_from(rounds->coordinator, &figures);
        scale(&load);
        const struct channel_evidence evidence = evidence_of(&load);
        load.losses = channel_losses(&evidence);
        LIST_PUSH(rounds->loads, load);
    }
    host_loads_free(&sorted);
}

static void measure_alone(const struct round_step *step)
{
    struct disk_rounds *rounds = step->state;
    struct coordinator *coordinator = rounds->coordinator;
    const struct filing filing = {SCOPE_HOST, ROLE_ALONE, KEEP_ALL_FINDINGS};
    const struct round all = request_whole(coordinator, false);
    for (size_t i = 0; i < all.count; i++) {
        progress_activity("%s alone (%zu of %zu)", all.items[i]->name, i + 1, all.count);
        round_run(coordinator, &(struct round){all.items + i, 1});
        remote_file(coordinator, all.items[i], &filing, &rounds->figures);
    }
    free(all.items);
}

static void measure_at_once(const struct round_step *step)
{
    struct disk_rounds *rounds = step->state;
    struct coordinator *coordinator = rounds->coordinator;
    const struct filing filing = {SCOPE_HOST, ROLE_TOGETHER, KEEP_ALL_FINDINGS};
    struct round all = request_whole(coordinator, false);
    progress_activity("%zu hosts together", all.count);
    round_run(coordinator, &all);
    FOR_EACH (remote, all)
        remote_file(coordinator, remote, &filing, &rounds->figures);
    struct host_loads loads = host_loads_sort(&rounds->figures);
    FOR_EACH (load, loads)
        round_record(coordinator, &all, ROLE_TOGETHER, total_of(&load));
    host_loads_free(&loads);
    free(all.items);
}

static void release(void *state)
{
    struct disk_rounds *rounds = state;
    FOR_EACH (load, rounds->loads) {
        free((void *)load.alone);
        free((void *)load.together);
    }
    free(rounds->loads.items);
    free((void *)rounds->figures.items);
}

// What the hosts' own lists of steps come to.
struct host_plans {
    double seconds, longest_seconds;
    size_t loads;
};

static struct host_plans gather_plans(struct coordinator *coordinator)
{
    struct round round = request_whole(coordinator, true);
    struct host_plans plans = {0};
    progress_activity("looking at the targets");
    round_run(coordinator, &round);
    FOR_EACH (remote, round) {
        if (!remote->result)
            continue;
        double seconds = 0;
        FOR_EACH (plan, remote->result->plans)
            seconds += fmax(plan->seconds, 0);
        plans.seconds += seconds;
        plans.longest_seconds = fmax(plans.longest_seconds, seconds);
        plans.loads = MAX(plans.loads, remote->result->plans.count);
        // Without a plan no round follows, so the reason must be kept now.
        if (coordinator->steps.dry_run || remote->result->plans.count == 0)
            remote_file(coordinator, remote, &(struct filing){.keeping = KEEP_ALL_FINDINGS}, NULL);
    }
    free(round.items);
    return plans;
}

void add_disk_rounds(struct coordinator *coordinator)
{
    const struct host_plans plans = gather_plans(coordinator);
    const double hosts = (double)agents_count(&coordinator->agents, REMOTE_IDLE);
    if (plans.loads == 0)
        return;
    struct disk_rounds *rounds = steps_share(&coordinator->steps, sizeof *rounds, release);
    rounds->coordinator = coordinator;
    // fio's jobs run as they would with its --client: on all hosts, once.
    if (coordinator_skips(coordinator, PART_ALONE) || hosts < 2 || coordinator->job->job_file) {
        coordinator_add(coordinator, measure_at_once, rounds, role_names[ROLE_TOGETHER],
                        plans.longest_seconds, "run the above on all hosts at once");
        return;
    }
    const bool scaling = !coordinator_skips(coordinator, PART_SCALING);
    const double each = coordinator->seconds + ROUND_EXTRA_SECONDS;
    coordinator_add(coordinator, measure_alone, rounds, role_names[ROLE_ALONE], plans.seconds,
                    "run the above on one host at a time");
    coordinator_add(coordinator, repeat_together, rounds, role_names[ROLE_TOGETHER],
                    (double)plans.loads * each * (scaling ? ceil(log2(hosts)) : 1),
                    "repeat each load on %sall %.0f hosts at once", scaling ? "2, 4... and " : "",
                    hosts);
    if (!coordinator_skips(coordinator, PART_GROUPING))
        coordinator_add(coordinator, find_groups, rounds, role_names[ROLE_GROUPING],
                        (hosts - 1) * each,
                        "for each target at which hosts slow each other, find out which");
}
