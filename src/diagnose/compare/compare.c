#include "diagnose/compare/compare.h"

#include "base/text.h"
#include "diagnose/compare/judge.h"
#include "diagnose/compare/match.h"
#include "model/source.h"

#include <inttypes.h>

// With a queue kept full, latency only restates the rate. In these tests it is the point.
static bool latency_matters(const struct measurement *measurement)
{
    return test_of(measurement) == TEST_LATENCY || test_of(measurement) == TEST_COMMIT ||
           test_of(measurement) == TEST_RR || known(measurement->offered_ops_per_second);
}

static bool both_have(const struct match *match, enum metric metric, enum quantity quantity)
{
    return match_is_paired(match) &&
           known(figure_of(match->runs[SIDE_OLD].items[0], metric, quantity)) &&
           known(figure_of(match->runs[SIDE_NEW].items[0], metric, quantity));
}

static bool is_judged(const struct match *match, enum metric metric)
{
    return metric == METRIC_RATE
               ? match_is_paired(match)
               : latency_matters(match_example(match)) && both_have(match, metric, QUANTITY_NS);
}

static enum quantity common_quantity(const struct match *match)
{
    const enum quantity usual = quantity_of_rate(match_example(match));
    if (!match_is_paired(match) || both_have(match, METRIC_RATE, usual))
        return usual;
    return quantity_of_rate(match->runs[SIDE_OLD].items[0]);
}

static void note_regression(struct result *result, const struct change *change)
{
    const bool rate = change->metric == METRIC_RATE;
    const char *subject = change->target ? change->target : change->peer;
    result_note(result, SEVERITY_FAILURE, "regression", subject ? subject : change->name, NULL,
                "%s%s %s by %s, from %s to %s.", change->label, rate ? "" : " latency",
                rate ? "fell" : "rose", format_percent(fabs(change->change)).text,
                format_quantity(change->quantity, change->old).text,
                format_quantity(change->quantity, change->new).text);
}

static void add_change(struct result *result, const struct match *match, enum metric metric,
                       const struct judging *judging)
{
    const struct measurement *example = match_example(match);
    struct change *change = schema_append(&change_schema, &result->comparison->changes);
    change->resource = example->resource;
    change->test = text_copy(example->test);
    change->direction = example->direction;
    change->scope = example->scope;
    change->name = text_copy(example->name);
    change->host = text_copy(example->host);
    change->target = text_copy(example->target);
    change->peer = text_copy(example->peer);
    change->label = text_copy(*match->label ? match->label : "The rate");
    if (metric != METRIC_RATE)
        text_append(&change->label, ", %s", metric_names[metric]);
    change->metric = metric;
    change->quantity = metric == METRIC_RATE ? common_quantity(match) : QUANTITY_NS;
    judge_change(change, match, judging);
    if (change->regression)
        note_regression(result, change);
}

static void note_doubtful_file(struct result *result, const struct result *input, const char *file,
                               enum side side)
{
    bool suspect = false;
    bool failed = !input->complete;
    FOR_EACH (measurement, input->measurements) {
        suspect |= match_takes(measurement) && measurement->trust == TRUST_SUSPECT;
        failed |= measurement->scope != SCOPE_STEP && measurement->incomplete;
    }
    if (suspect)
        result_note(result, SEVERITY_WARNING, "suspect-figure", file,
                    "`ioceil report` on that file says why.",
                    "%s has figures that are marked suspect; they are compared as they stand.",
                    file);
    // A gate must not pass because the run under test broke off before it could lose.
    if (failed && side == SIDE_NEW)
        result_note(result, SEVERITY_WARNING, "undecided", file, "Measure again.",
                    "%s is from a run that did not finish, so a loss could be missing here.", file);
    else if (failed)
        result_note(result, SEVERITY_WARNING, "incomplete-baseline", file, NULL,
                    "%s is from a run that did not finish; only its finished figures are used.",
                    file);
}

// Rows that differ only in a remark such as "cold cache" may not be repeats at all.
static void note_unlike_repeats(struct result *result, const struct match *match)
{
    for (enum side side = 0; side < SIDES; side++) {
        FOR_EACH (run, match->runs[side]) {
            const struct source *first = match->runs[side].items[0]->source;
            if (!first || !run->source || text_equal(first->note, run->source->note))
                continue;
            result_note(result, SEVERITY_WARNING, "unlike-repeats", run->source->file,
                        "If they are different tests, give each row a name of its own.",
                        "%s, line %" PRIu64 ": this run counts as a repeat of one with another "
                        "note. A loss in just one of them could pass as noise.",
                        run->source->file ? run->source->file : "An import", run->source->line);
            return;
        }
    }
}

static void note_slower_cpu(struct result *result, const struct judging *judging)
{
    const double lost = -expm1(-judging->slowdown);
    bool excused = false;
    FOR_EACH (change, result->comparison->changes)
        excused |= change->metric == METRIC_RATE && change->noise == NOISE_WITHIN_RUN &&
                   change->outcome == OUTCOME_WITHIN_NOISE && -change->change > judging->tolerance;
    if (excused && lost > judging->tolerance)
        result_note(result, SEVERITY_WARNING, "slower-cpu", "cpu",
                    "A busy host or a change of clock speed does this. Measure again.",
                    "The same CPUs ran %s slower in the new run. A figure that follows their speed "
                    "may lose that much and still be within noise.",
                    format_percent(lost).text);
}

static void note_noise(struct result *result, const struct matches *matches,
                       const struct result_files sides[SIDES])
{
    size_t by_noise[NOISE_UNKNOWN + 1] = {0};
    FOR_EACH (change, result->comparison->changes)
        if (change->metric == METRIC_RATE)
            by_noise[change->noise]++;
    const char *remedy = "Give several files on a side: ioceil compare OLD... vs NEW...";
    if (by_noise[NOISE_WITHIN_RUN])
        result_note(result, SEVERITY_INFO, "single-run", NULL, remedy,
                    "%s one run on each side, the noise is judged from within the runs. "
                    "It cannot show a machine that is faster in some hours than in others.",
                    by_noise[NOISE_BETWEEN_RUNS] ? "Where a figure has" : "With");
    if (by_noise[NOISE_UNKNOWN])
        result_note(result, SEVERITY_INFO, "unknown-noise", NULL, remedy,
                    "With one run on each side and no error bar, the noise is not known, so a rate "
                    "is judged by the tolerance alone.");
    if (by_noise[NOISE_BETWEEN_RUNS] + by_noise[NOISE_WITHIN_RUN] + by_noise[NOISE_UNKNOWN] > 0)
        return;
    char *why = matches_why_unpaired(matches);
    result_note(result, SEVERITY_WARNING, "undecided", NULL,
                text_equal(sides[SIDE_NEW].results.items[0]->command, "contention")
                    ? "Use `ioceil contention --replay NEW --baseline OLD` for recordings."
                    : "Run the same tests with the same settings on both sides.",
                "The two sides have no measurement in common%s%s.", why ? ". " : "",
                why ? why : "");
    free(why);
}

void compare_sides(const struct result_files sides[SIDES], double tolerance, struct result *result)
{
    struct comparison *comparison = result->comparison = schema_new(&comparison_schema);
    comparison->tolerance = tolerance;
    struct matches matches = match_sides(sides);
    struct judging judging = {sides, tolerance, .slowdown = cpu_slowdown(sides)};
    FOR_EACH (match, matches)
        for (enum metric metric = METRIC_RATE; metric <= METRIC_P99; metric++)
            judging.figures += is_judged(&match, metric);
    FOR_EACH (match, matches)
        for (enum metric metric = METRIC_RATE; metric <= METRIC_P99; metric++)
            if (metric == METRIC_RATE || is_judged(&match, metric))
                add_change(result, &match, metric, &judging);
    FOR_EACH (match, matches)
        if (match_is_paired(&match))
            note_unlike_repeats(result, &match);
    list_differences(comparison, sides, &matches);

    for (enum side side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < sides[side].results.count; i++) {
            const char *file = sides[side].files.items[i];
            text_list_add(side == SIDE_OLD ? &comparison->old_files : &comparison->new_files, file);
            note_doubtful_file(result, sides[side].results.items[i], file, side);
        }
    }
    note_slower_cpu(result, &judging);
    note_noise(result, &matches, sides);
    matches_free(&matches);
}
