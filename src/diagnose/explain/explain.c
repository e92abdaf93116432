#include "diagnose/explain/explain.h"

#include "base/text.h"
#include "diagnose/explain/ceilings.h"
#include "diagnose/explain/predict.h"
#include "diagnose/explain/prices.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/explain/rules.h"
#include "model/cluster.h"
#include "model/comparison.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/plan.h"

// Beyond the first a run is above a ceiling; beyond the second the ceiling cannot be what holds it.
#define ABOVE_SHARE 1.02
#define EXCEEDED_SHARE 1.10
// A cgroup lets a short burst through.
#define EXCEEDED_LIMIT_SHARE 1.30
// Runs are compared with this many before and after them, which keeps a huge table linear.
#define NEIGHBOURS 200

struct measurement *explain_add_figure(struct result *result, enum resource resource,
                                       const char *test)
{
    struct measurement *figure = result_add(result, schema_new(&measurement_schema));
    figure->resource = resource;
    figure->test = text_copy(test);
    figure->scope = SCOPE_TOTAL;
    figure->trust = TRUST_UNVERIFIED;
    return figure;
}

void explain_add_ceiling(struct result *result, enum resource resource, bool per_node,
                         struct rate rate)
{
    const enum test test = per_node ? TEST_GIVEN_PER_NODE : TEST_GIVEN;
    // What is typed now replaces what was typed for a saved result.
    FOR_EACH (earlier, result->measurements)
        if (earlier->resource == resource && test_of(earlier) == test)
            earlier->scope = SCOPE_STEP;
    struct measurement *ceiling = explain_add_figure(result, resource, test_names[test]);
    *(rate.unit == RATE_OPERATIONS ? &ceiling->ops_per_second : &ceiling->bytes_per_second) =
        rate.value;
    if (resource == RESOURCE_NET && link_payload_share(rate) < 1) {
        ceiling->net = schema_new(&net_detail_schema);
        ceiling->net->local.nominal_bits_per_second = rate.value * 8;
        ceiling->bytes_per_second *= link_payload_share(rate);
    }
}

static void drop_conclusions(struct result *result)
{
    static const char *const own[] = {"above-ceiling", "not-a-ceiling",      "below-nominal",
                                      "undecided",     "acknowledged-early", NULL};
    schema_free_list(&verdict_schema, &result->verdicts);
    size_t kept = 0;
    FOR_EACH (finding, result->findings) {
        if (choice_named(own, finding->id) >= 0)
            schema_free(&finding_schema, finding);
        else
            result->findings.items[kept++] = finding;
    }
    result->findings.count = kept;
}

void explain_prepare_input(struct result *input)
{
    static const char *const broken[] = {"failed-run", "stalled",    "io-error",
                                         "peer-lost",  "unfinished", NULL};
    drop_conclusions(input);
    schema_free_list(&plan_schema, &input->plans);
    schema_free(&comparison_schema, input->comparison);
    schema_free(&cluster_schema, input->cluster);
    input->comparison = NULL;
    input->cluster = NULL;
    // A watch that was ended by Ctrl-C is whole enough, and a failed check is no failure here.
    input->complete = true;
    FOR_EACH (finding, input->findings) {
        if (choice_named(broken, finding->id) >= 0)
            input->complete = false;
        else if (finding->severity == SEVERITY_FAILURE)
            finding->severity = SEVERITY_WARNING;
    }
}

static const struct recording *recording_of(const struct result *result,
                                            const struct measurement *figures)
{
    FOR_EACH (recording, result->recordings)
        if (figures->id && text_equal(recording->measurement, figures->id) &&
            recording->seconds > 0)
            return recording;
    return NULL;
}

bool explain_is_run(const struct measurement *measurement)
{
    // The watch of an upload's server has that upload's rate.
    const bool watched = measurement->ingest && measurement->ingest->measurements.count > 0;
    return measurement->resource == RESOURCE_APP && !watched && !measurement->incomplete &&
           measurement->trust != TRUST_SUSPECT && measurement->scope != SCOPE_STEP &&
           measurement->scope != SCOPE_CORE;
}

static struct run start_run(struct result *result, const struct measurement *figures)
{
    struct verdict *verdict = schema_append(&verdict_schema, &result->verdicts);
    struct gap *gap = verdict->gap = schema_new(&gap_schema);
    struct run run = {result, figures, recording_of(result, figures), verdict, gap};
    const char *name = figures->name ? figures->name : figures->target;
    verdict->subject = text_copy(name ? name : figures->id ? figures->id : "application");
    verdict->host = figures->scope == SCOPE_HOST ? text_copy(figures->host) : NULL;
    run_cite(&run, figures->id);

    const double size = figures->object_bytes ? (double)figures->object_bytes : NAN;
    gap->bytes_per_second = known(figures->bytes_per_second) ? figures->bytes_per_second
                                                             : figures->ops_per_second * size;
    gap->seconds =
        known(figures->seconds) ? figures->seconds : figures->bytes / gap->bytes_per_second;
    const double requests =
        known(figures->ops_per_second) ? figures->ops_per_second : gap->bytes_per_second / size;
    if (!run.recording || known(figures->ops_per_second)) {
        gap->ops_per_second = requests;
        gap->unit = known(requests) ? UNIT_REQUESTS : UNIT_ABSENT;
    }
    gap->in_flight = requests * figures->latency_ns.mean / 1e9;
    gap->cpu_share = figures->cpu_share;
    const struct thread_record *busiest =
        run.recording ? recorded_busiest_thread(run.recording) : NULL;
    if (busiest)
        gap->cpu_share =
            fmax(gap->cpu_share, thread_share(run.recording, busiest, busiest->running_seconds));
    return run;
}

static int fuller_first(const void *a, const void *b)
{
    const struct bound *first = *(struct bound *const *)a;
    const struct bound *second = *(struct bound *const *)b;
    if (first->alternative != second->alternative)
        return first->alternative - second->alternative;
    return (first->share < second->share) - (first->share > second->share);
}

static void note_above(struct run *run, const struct bound *bound)
{
    const char *reason = "The data came from or stayed in a cache, was compressed, or lives on "
                         "another disk; or the disk was busier when it was measured.";
    if (bound->cause == CAUSE_NETWORK)
        reason = "The data did not cross that link, or was compressed, or the link was busier when "
                 "it was measured.";
    if (bound->cause == CAUSE_SYNC)
        reason = "It syncs less often than that test did, or it has more commits in flight.";
    if (!bound->exceeded)
        reason = "A limit's allowance for bursts can give a short run this much more, as can a "
                 "cache. The ceiling is taken as rough.";
    struct finding *finding = result_note(
        run->result, SEVERITY_WARNING, "above-ceiling", run->verdict->subject, reason,
        "%s ran at %s, above the %s (%s).", run->verdict->subject,
        known(bound->ops_per_second) ? format_iops(bound->share * bound->ops_per_second).text
                                     : format_byte_rate(bound->used_bytes_per_second).text,
        bound->name, bound_format_rate(bound).text);
    finding_cite(finding, run->figures);
    text_list_add(&finding->measurements, bound->measurement);
}

// Appends the ids of the ceilings that this run has shown to be rough.
static void settle_bounds(struct run *run, struct text_list *beaten)
{
    struct gap *gap = run->gap;
    if (gap->bounds.count > 1)
        qsort(gap->bounds.items, gap->bounds.count, sizeof(void *), fuller_first);
    FOR_EACH (bound, gap->bounds) {
        const struct measurement *ceiling = bound_measurement(run->result, bound);
        const double margin = ceiling ? fmax(ceiling->margin, 0) : 0;
        bound->exceeded = bound->share > (ceiling ? EXCEEDED_SHARE + margin : EXCEEDED_LIMIT_SHARE);
        if (bound->alternative)
            continue;
        run_cite(run, bound->measurement);
        if (!known(run->verdict->share) && (ceiling || !bound->exceeded)) {
            run->verdict->share = bound->share;
            run->verdict->ceiling_bytes_per_second = bound->bytes_per_second;
        }
        if (!bound->exceeded)
            gap->floor_seconds = fmax(gap->floor_seconds, bound->floor_seconds);
        if (!ceiling || run->outrun || !(bound->share > ABOVE_SHARE + margin))
            continue;
        note_above(run, bound);
        bound->rough = true;
        if (bound->exceeded)
            text_list_add_new(beaten, bound->measurement);
    }
}

static void doubt_beaten_ceilings(struct run *run, const struct text_list *beaten)
{
    FOR_EACH (bound, run->gap->bounds) {
        if (!bound_applies(bound) || !bound->measurement ||
            !text_list_has(beaten, bound->measurement))
            continue;
        bound_doubt(bound, "rough, since another run beat it");
    }
}

static void describe_other_readings(struct run *run)
{
    const double nodes = (double)MAX(run->figures->nodes, 1);
    FOR_EACH (bound, run->gap->bounds) {
        const bool undecided = run->verdict->cause == CAUSE_UNKNOWN;
        if (bound->alternative && !bound->exceeded && reaches(bound->share, LIKELY_SHARE)) {
            run_evidence(run, "On the %s it would be at %s, so it matters where the data lives.",
                         bound->name, format_percent(bound->share).text);
            run_advise(run, "Say where the data lives, with --data PATH.");
        } else if (undecided && bound_applies(bound) && bound->cause == CAUSE_DISK && nodes > 1 &&
                   reaches(bound->share * nodes, LIKELY_SHARE) &&
                   bound->share * nodes <= EXCEEDED_SHARE) {
            run_evidence(
                run, "If the nodes share one disk, or each stores everything, that disk is at %s.",
                format_percent(bound->share * nodes).text);
        } else if (bound->exceeded && !bound->alternative && !run->outrun) {
            run_evidence(run, "It is above the %s, at %s, so that ceiling cannot be what holds it.",
                         bound->name, format_percent(bound->share).text);
        }
    }
}

void explain_changes(struct result *result, const struct what_if_list *changes)
{
    drop_conclusions(result);
    struct ceilings ceilings;
    ceilings_collect(result, &ceilings);
    note_faster_mount(result, &ceilings.disks);
    LIST(struct run) runs = {0};
    struct text_list beaten = {0};
    FOR_EACH (figures, result->measurements) {
        if (!explain_is_run(figures))
            continue;
        struct run run = start_run(result, figures);
        bound_by_disks(&run, &ceilings.disks);
        bound_by_links(&run, &ceilings);
        bound_by_ladders(&run, &ceilings.ladders);
        bound_by_requests(&run, &ceilings.request_rates);
        bound_by_limits(&run);
        run.outrun = outrun_disk(&run);
        settle_bounds(&run, &beaten);
        LIST_PUSH(runs, run);
    }
    for (size_t i = 0; i < runs.count; i++) {
        struct run *run = &runs.items[i];
        run->neighbours = run - MIN(i, NEIGHBOURS);
        run->neighbours_end = runs.items + MIN(runs.count, i + NEIGHBOURS);
        doubt_beaten_ceilings(run, &beaten);
        apply_rules(run);
        describe_other_readings(run);
        compare_runs(run);
        if (run->recording)
            prices_fill_budget(run);
        (run->outrun ? predict_sustained : predict_run)(run, changes);
        budget_free(run->budget);
        free(run->lead_place);
    }
    note_unused_figures(result);
    text_list_free(&beaten);
    free(runs.items);
    ceilings_free(&ceilings);
}
