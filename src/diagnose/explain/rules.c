#include "diagnose/explain/rules.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/explain/prices.h"
#include "diagnose/rule.h"

// With fewer than this share of its clients waiting for an answer, a load generator is the limit.
#define IDLE_CLIENTS_SHARE 0.5
// Fewer samples than this say too little about where time went.
#define FEWEST_SAMPLES 8.0
// On a slow machine, sampling's allowance of CPU time buys only about five samples a second.
#define LONG_RUN_SECONDS 1.5
// With this much of its time on run queues, any other cause is only a part of the story.
#define CROWDED_OUT_SHARE 0.3
// A run that moved less is given no cost for each byte, and no advice to find a ceiling.
#define FEWEST_BYTES 1e6

void advise_on_ceiling(struct run *run, enum cause cause)
{
    switch (cause) {
    case CAUSE_NETWORK:
        run_advise(run, "Move fewer bytes (compress, or make fewer copies), or use a faster link.");
        break;
    case CAUSE_DISK:
        run_advise(run, "Move %s to a faster mount, or spread it over more disks.",
                   run->lead && part_is_storage(run->lead->part) ? run->lead_place : "the data");
        run_suggest_command(run, "ioceil survey --all");
        break;
    case CAUSE_THROTTLE:
        run_advise(run, "Raise the cgroup limit under which the ceiling was measured.");
        break;
    case CAUSE_SYNC:
        run_advise(run, "Commit less often, or more objects at once.");
        break;
    default:
        run_advise(run, "The ladder that `ioceil ingest` printed shows which rung costs most.");
    }
}

bool conclude_if_full(struct run *run, enum cause resource)
{
    const struct bound *bound = bound_of(run, run->lead, resource);
    if (!bound || !reaches(share_while_in(bound, run->lead), LIKELY_SHARE))
        return false;
    run_conclude(run, resource, CONFIDENCE_LIKELY,
                 "While it waits for %s, it reaches %s of the %s (%s).", run->lead_place,
                 format_percent(share_while_in(bound, run->lead)).text, bound->name,
                 bound_format_rate(bound).text);
    advise_on_ceiling(run, resource);
    return true;
}

static bool conclude_ceiling(struct run *run, double threshold)
{
    const struct bound *bound = run_fullest(run, CAUSE_ABSENT);
    // A watched run's limits have a rule of their own, and a backlog outweighs a coincidence.
    if (!bound || !reaches(bound->share, threshold) || !bound->measurement ||
        (has_send_backlog(run) && bound->cause != CAUSE_NETWORK))
        return false;
    if (threshold < CLEAR_SHARE && run->gap->cpu_share > bound->share)
        return false;
    enum confidence confidence = bound->rough ? CONFIDENCE_LIKELY : confidence_of(bound->share);
    if (bound->cause == CAUSE_NETWORK && has_send_backlog(run) &&
        reaches(bound->share, CLEAR_SHARE))
        confidence = CONFIDENCE_CLEAR;
    run_conclude(run, bound->cause, bound->cause == CAUSE_UNKNOWN ? CONFIDENCE_ABSENT : confidence,
                 "It reaches %s of the %s (%s).", format_percent(bound->share).text, bound->name,
                 bound_format_rate(bound).text);
    FOR_EACH (other, run->gap->bounds)
        if (bound_applies(other) && other->cause != bound->cause &&
            reaches(other->share, LIKELY_SHARE))
            run_evidence(run, "The %s is close behind, at %s.", other->name,
                         format_percent(other->share).text);
    advise_on_ceiling(run, bound->cause);
    return true;
}

static bool rule_at_ceiling(struct run *run)
{
    return conclude_ceiling(run, CLEAR_SHARE);
}

static bool rule_near_ceiling(struct run *run)
{
    return conclude_ceiling(run, LIKELY_SHARE);
}

void advise_on_cpu(struct run *run, const struct thread_record *thread)
{
    char *costs = NULL;
    FOR_EACH (cost, run->result->measurements) {
        if (test_of(cost) != TEST_STAGE_COST || !cost->stage || !known(cost->cpu.ns_per_byte))
            continue;
        text_append(&costs, "%s%s %s", costs ? ", " : "", cost->stage,
                    format_number(cost->cpu.ns_per_byte).text);
        run_cite(run, cost->id);
    }
    const double rate = run->gap->bytes_per_second;
    if (thread && thread->cpu_ns_per_byte > 0 && thread->bytes >= FEWEST_BYTES)
        run_evidence(run, "%s spends %s ns of CPU on each byte that it reads or writes.",
                     thread->name, format_number(thread->cpu_ns_per_byte).text);
    else if (run->figures->cpu.ns_per_byte > 0 && run->figures->bytes >= FEWEST_BYTES)
        run_evidence(run, "It spends %s ns of CPU on each byte.",
                     format_number(run->figures->cpu.ns_per_byte).text);
    else if (!run->recording && rate > 0)
        run_evidence(run, "That is %s ns for each byte, on each core that it could use.",
                     format_number(run->gap->cpu_share * 1e9 / rate).text);
    if (costs) {
        run_evidence(run, "Measured on one core, in ns for each byte: %s.", costs);
    } else {
        run_advise(run, "See what compression, digests and ciphers need to cost: add --measure, or "
                        "run ingest.");
        run_suggest_command(run, "ioceil ingest . --stage gzip,aes");
    }
    free(costs);

    run_advise(run, "Profile it, and then make the hot step cheaper or spread it over more cores.");
    const struct recording *recording = run->recording;
    if (recording && recording->name && (recording->exit_status >= 0 || recording->stopped))
        run_suggest_command(run, "perf record -g -- %s && perf report", recording->name);
    else if (recording && thread && thread->tid > 0)
        run_suggest_command(run, "perf record -g -t %d -- sleep 10 && perf report", thread->tid);
    else if (recording && recording->pid > 0)
        run_suggest_command(run, "perf record -g -p %d -- sleep 10 && perf report", recording->pid);
    else
        run_suggest_command(run, "perf record -g -p PID -- sleep 10 && perf report");
}

static bool conclude_cpu(struct run *run, double threshold)
{
    if (!reaches(run->figures->cpu_share, threshold))
        return false;
    run_conclude(run, CAUSE_CPU, confidence_of(run->figures->cpu_share),
                 "It uses %s of the CPU that it could use.",
                 format_percent(run->figures->cpu_share).text);
    advise_on_cpu(run, NULL);
    return true;
}

static bool rule_cpu_full(struct run *run)
{
    return rule_busy_thread(run) || (!has_send_backlog(run) && conclude_cpu(run, CLEAR_SHARE));
}

static bool rule_cpu_busy(struct run *run)
{
    return conclude_cpu(run, LIKELY_SHARE);
}

// Little's law: requests in flight are the rate times the latency.
static bool rule_idle_clients(struct run *run)
{
    const double clients = (double)run->figures->clients;
    if (!(run->gap->in_flight < IDLE_CLIENTS_SHARE * clients))
        return false;
    run_conclude(run, CAUSE_LOAD_GENERATOR, CONFIDENCE_LIKELY,
                 "Rate times latency leaves only %.0f requests in flight from %.0f clients, so the "
                 "clients spend most of their time on something other than waiting for it.",
                 run->gap->in_flight, clients);
    if (known(run->figures->cpu_share))
        run_evidence(run, "Its own CPU is not full, at %s.",
                     format_percent(run->figures->cpu_share).text);
    run_advise(run, "Check the load machines' CPU and any pauses between requests, add load "
                    "machines, and measure again.");
    return true;
}

void advise_on_missing_ceilings(struct run *run)
{
    const enum direction direction = run->figures->direction;
    const bool stores =
        !run->recording || direction == DIRECTION_READ || direction == DIRECTION_WRITE;
    const bool links =
        !run->recording || fmax(run->recording->network.sent_bytes,
                                run->recording->network.received_bytes) >= run->figures->bytes / 4;
    bool disk = false;
    bool network = false;
    FOR_EACH (bound, run->gap->bounds) {
        disk |= bound->cause == CAUSE_DISK || bound->cause == CAUSE_THROTTLE;
        network |= bound->cause == CAUSE_NETWORK;
    }
    if (run->recording && run->figures->bytes < FEWEST_BYTES)
        return;
    if (!known(run->gap->bytes_per_second) && known(run->gap->ops_per_second) && !disk)
        run_advise(run,
                   "Give the disk's IOPS, as in --disk 3000IOPS, or the size of a request with "
                   "--object-size.");
    else if (stores && !disk)
        run_advise(run, "No disk ceiling is known: give --disk RATE, or --measure%s.",
                   run->recording ? "" : " --data DIR");
    if (links && !network)
        run_advise(run, "No network ceiling is known: give --net RATE, or --measure --peer HOST "
                        "with `ioceil serve` running there.");
}

static bool rule_undecided(struct run *run)
{
    const struct bound *bound = run_fullest(run, CAUSE_ABSENT);
    if (bound)
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "No known ceiling explains it: the nearest is the %s, at %s.", bound->name,
                     format_percent(bound->share).text);
    else if (known(run->gap->bytes_per_second) || known(run->gap->ops_per_second))
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "No ceiling that applies to it is known.");
    else
        run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                     "Its rate is not known; give --app-rate.");
    if (run->figures->clients && known(run->gap->in_flight)) {
        run_evidence(run,
                     "Rate times latency is %.0f requests in flight from %llu clients, so they are "
                     "mostly waiting for it.",
                     run->gap->in_flight, (unsigned long long)run->figures->clients);
        run_advise(run, "Run it with more clients and with fewer: a ceiling shows as a flat rate "
                        "with a rising latency.");
    }
    advise_on_missing_ceilings(run);
    run_advise(run, "Watch the application under this load, to see where its threads wait.");
    run_suggest_command(run, "ioceil explain --pid PID --measure");
    return true;
}

// Each sample of a long run stands for much time, and its running times are exact all the same.
static bool rule_too_short(struct run *run)
{
    const struct recording *recording = run->recording;
    if (recording->samples >=
        (recording->seconds < LONG_RUN_SECONDS ? FEWEST_SAMPLES : FEWEST_SAMPLES / 2))
        return false;
    run_conclude(run, CAUSE_UNKNOWN, CONFIDENCE_ABSENT,
                 "It was watched for only %s, which is too short to tell.",
                 format_seconds(recording->seconds).text);
    run_advise(run, "Give it more work, or watch for longer: a few seconds is enough for most.");
    return true;
}

static RULES_OF(struct run) figure_rules[] = {
    {"acknowledged-early", rule_acknowledged_early},
    {"at-ceiling", rule_at_ceiling},
    {"cpu-full", rule_cpu_full},
    {"near-ceiling", rule_near_ceiling},
    {"idle-clients", rule_idle_clients},
    {"cpu-busy", rule_cpu_busy},
    {"more-in-flight-helped", rule_more_in_flight_helped},
    {"undecided", rule_undecided},
};

// A watched run goes through these three tables in turn; a phase, through the second alone.
static RULES_OF(struct run) whole_run_rules[] = {
    {"acknowledged-early", rule_acknowledged_early},
    {"too-short", rule_too_short},
    {"limit-reached", rule_limit_reached},
    {"evicted", rule_evicted},
    {"asleep", rule_asleep},
    {"at-ceiling", rule_at_ceiling},
    {"cpu-full", rule_cpu_full},
};

static RULES_OF(struct run) load_rules[] = {
    {"evicted", rule_evicted},
    {"held-before-device", rule_held_before_device},
    {"shared-device", rule_shared_device},
    {"commits", rule_commits},
    {"disk-full", rule_disk_full},
    {"names", rule_names},
    {"read-ahead", rule_read_ahead},
    {"too-few-in-flight", rule_too_few_in_flight},
    {"disk-waits", rule_disk_busy},
    {"lock", rule_lock},
    {"link-full", rule_link_full},
    {"nagle", rule_nagle},
    {"round-trips", rule_round_trips},
    {"path-full", rule_path_full},
    {"cpu-busy", rule_computing},
};

static RULES_OF(struct run) last_rules[] = {
    {"near-ceiling", rule_near_ceiling}, {"idle-clients", rule_idle_clients},
    {"disk-unclear", rule_disk_unclear}, {"far-end", rule_far_end},
    {"contended", rule_contended},       {"awaits-requests", rule_awaits_requests},
    {"undecided", rule_unclear},
};

static char *place_of(const struct budget_load *load)
{
    char *where = load ? load_where(load) : NULL;
    if (where && where[0] == ':')
        text_set(&where, "the clients of port %s", where + 1);
    if (where || !load)
        return where;
    return text_copy(part_is_storage(load->part) ? "its files" : "the far end");
}

enum cause cause_of_load(const struct run *run, const struct budget_load *load)
{
    if (load->part == PART_IDLE)
        return CAUSE_NONE;
    struct run trial = *run;
    trial.lead = load;
    trial.lead_place = place_of(load);
    trial.verdict = schema_new(&verdict_schema);
    trial.gap = trial.verdict->gap = schema_copy(&gap_schema, run->gap);
    const enum cause cause = FIRST_RULE(load_rules, &trial) ? trial.verdict->cause : CAUSE_UNKNOWN;
    schema_free(&verdict_schema, trial.verdict);
    free(trial.lead_place);
    return cause;
}

static void describe_run_queue(struct run *run)
{
    const double queued = budget_share(run->budget, PART_RUN_QUEUE);
    const enum cause cause = run->verdict->cause;
    if (queued < CROWDED_OUT_SHARE || cause == CAUSE_CPU || cause == CAUSE_THROTTLE ||
        cause == CAUSE_UNKNOWN)
        return;
    run->verdict->confidence = CONFIDENCE_LIKELY;
    run_evidence(run, "It also waits for a CPU for %s of the time; the machine is %s busy.",
                 format_percent(queued).text,
                 format_percent(run->recording->overall.busy_share).text);
}

void apply_rules(struct run *run)
{
    if (!run->recording) {
        run->gap->rule = text_copy(FIRST_RULE(figure_rules, run));
        return;
    }
    lead_choose(run);
    run->lead_place = place_of(run->lead);
    const char *rule = FIRST_RULE(whole_run_rules, run);
    rule = rule ? rule : FIRST_RULE(load_rules, run);
    run->gap->rule = text_copy(rule ? rule : FIRST_RULE(last_rules, run));
    describe_run_queue(run);
    lead_find_phases(run);
    if (run->verdict->phases.count > 1 && run->lead && !reaches(run->lead_share, LIKELY_SHARE))
        text_append(&run->verdict->summary, " That is the largest part of %zu phases.",
                    run->verdict->phases.count);
}
