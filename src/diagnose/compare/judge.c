// Everything here is in logarithms, where a halving and a doubling are the same distance.
#include "diagnose/compare/judge.h"

#include "base/text.h"
#include "diagnose/steadiness.h"
#include "model/machine.h"
#include "stats/series.h"
#include "stats/summary.h"

// Percentiles are kept to 1%, and a throttled run can be steadier than it is repeatable.
#define MIN_NOISE 0.01
// Slow operations come in clusters, so a run's tail holds far fewer independent events than
// operations. The share of operations in the tail is taken as uncertain by this factor.
#define TAIL_CLUSTERING 2
#define MEDIAN_DRIFT 0.1
// A margin of 100% or more would put the lower end at zero.
#define WIDEST_MARGIN 0.9
// A bar from one window held the usual value of a VM's disk 60% of the time: it is half as wide as
// it should be.
#define ONE_WINDOW_FACTOR 2
// Rounds that follow a shared CPU's speed give a bar at least this wide. A figure that is steadier
// follows it less.
#define CPU_BOUND_MARGIN 0.1
// Stands in for a figure of zero, which has no logarithm.
#define NEXT_TO_NOTHING 1e-9

// How far below and above its figure the truth may lie, at 95%.
struct reach {
    double down, up;
};

struct side_estimate {
    size_t runs;
    double mean;
    double squares;     // of the runs' distances from the mean
    struct reach reach; // from within the runs; NAN when they do not say
    bool in_rounds;     // every run was, so its bar shows how the next may differ
    double follows_cpu; // 0 for a figure that a limit holds, up to 1
};

static double log_of(double figure)
{
    return log(fmax(figure, NEXT_TO_NOTHING));
}

double figure_of(const struct measurement *measurement, enum metric metric, enum quantity quantity)
{
    if (metric == METRIC_RATE)
        return rate_as(quantity, measurement);
    return metric == METRIC_P50 ? measurement->latency_ns.p50 : measurement->latency_ns.p99;
}

// A few rounds can agree by luck on a disk that wanders, which the figures beside them then show.
// One that is steadier than luck allows is held by a limit of its own.
static double margin_among_others(const struct measurement *run, const struct result_files *side)
{
    struct number_list margins = {0};
    FOR_EACH (result, side->results)
        FOR_EACH (other, result->measurements)
            if (other->rounds.count && known(other->margin) &&
                measurements_share_target(other, run))
                LIST_PUSH(margins, other->margin);
    const double usual = summary_quantile(margins.items, margins.count, 0.5);
    free(margins.items);
    return run->margin * CHANCE_FACTOR > usual ? fmax(run->margin, usual) : run->margin;
}

static struct reach reach_of_rate(const struct measurement *run, const struct result_files *side)
{
    const struct number_list *series = &run->series.bytes_per_second;
    const double margin = !known(run->margin) ? series_margin(series->items, series->count)
                          : run->rounds.count ? fabs(margin_among_others(run, side))
                                              : fabs(run->margin);
    if (!known(margin))
        return (struct reach){NAN, NAN};
    // What kept the machine busy may have held back all the rounds alike, as it would one window.
    const double up = run->rounds.count && machine_was_busy(run) ? ONE_WINDOW_FACTOR : 1;
    return (struct reach){-log1p(-fmin(margin, WIDEST_MARGIN)), up * log1p(margin)};
}

static struct reach reach_of_latency(const struct measurement *run, enum metric metric,
                                     struct reach rate)
{
    if (run->histogram.count.count == 0)
        return (struct reach){NAN, NAN};
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    distribution_add_to(&run->histogram, &run->latency_ns, histogram);
    const bool median = metric == METRIC_P50;
    const double figure = log_of(histogram_quantile(histogram, median ? 0.5 : 0.99));
    double low;
    double high;
    double unused;
    histogram_quantile_interval(histogram, median ? 0.5 - MEDIAN_DRIFT : 1 - 0.01 * TAIL_CLUSTERING,
                                &low, &unused);
    histogram_quantile_interval(histogram, median ? 0.5 + MEDIAN_DRIFT : 1 - 0.01 / TAIL_CLUSTERING,
                                &unused, &high);
    high = fmin(high, (double)histogram->max);
    free(histogram);
    // Whatever moved the rate during the run moved the latency too, and its tail further.
    const struct number_list *tails = &run->rounds_p99_ns;
    const double wander = median ? NAN : series_margin_of_rounds(tails->items, tails->count, NAN);
    return (struct reach){fmax(figure - log_of(low), fmax(rate.up, wander)),
                          fmax(log_of(high) - figure, fmax(rate.down, wander))};
}

static struct side_estimate estimate_side(const struct selection *runs,
                                          const struct result_files *side,
                                          const struct change *change, struct number_list *figures)
{
    struct number_list logs = {0};
    struct reach reach = {0, 0};
    bool in_rounds = true;
    double widest_margin = 0;
    FOR_EACH (run, *runs) {
        const double figure = figure_of(run, change->metric, change->quantity);
        if (!known(figure))
            continue;
        LIST_PUSH(*figures, figure);
        in_rounds &= run->rounds.count > 0;
        LIST_PUSH(logs, log_of(figure));
        const struct reach rate = reach_of_rate(run, side);
        widest_margin = fmax(widest_margin, expm1(rate.down));
        const struct reach own =
            change->metric == METRIC_RATE ? rate : reach_of_latency(run, change->metric, rate);
        reach = (struct reach){hypot(reach.down, own.down), hypot(reach.up, own.up)};
    }
    const double count = (double)logs.count;
    const struct side_estimate estimate = {
        .runs = logs.count,
        .mean = summary_mean(logs.items, logs.count),
        .squares = count > 1 ? pow(summary_deviation(logs.items, logs.count), 2) * (count - 1) : 0,
        .reach = {reach.down / count, reach.up / count},
        .in_rounds = in_rounds,
        .follows_cpu = in_rounds ? fmin(widest_margin / CPU_BOUND_MARGIN, 1) : 0,
    };
    free(logs.items);
    return estimate;
}

// Student's interval with one spread for both sides, so that a single run can face several.
static double spread_between_runs(const struct side_estimate *old, const struct side_estimate *new,
                                  size_t figures)
{
    const double freedom = (double)(old->runs + new->runs - 2);
    const double variance = (old->squares + new->squares) / freedom;
    return summary_t95(freedom, figures) *
           sqrt(variance * (1 / (double)old->runs + 1 / (double)new->runs));
}

static void widen(struct side_estimate *side, double factor)
{
    side->reach = (struct reach){side->reach.down * factor, side->reach.up * factor};
}

static void set_interval(struct change *change, struct side_estimate old, struct side_estimate new,
                         const struct judging *judging)
{
    const size_t figures = judging->figures;
    const double together = summary_t95(INFINITY, figures) / summary_t95(INFINITY, 1);
    // A latency's reach is wide already, for slow operations that come in clusters.
    const bool alone = old.runs + new.runs == 2 && change->metric == METRIC_RATE;
    widen(&old, together * (alone && !old.in_rounds ? ONE_WINDOW_FACTOR : 1));
    widen(&new, together * (alone && !new.in_rounds ? ONE_WINDOW_FACTOR : 1));
    // A side that does not say how steady it was is taken to be like the other.
    if (!known(old.reach.up))
        old.reach = new.reach;
    if (!known(new.reach.up))
        new.reach = old.reach;
    const double between = old.runs + new.runs > 2 ? spread_between_runs(&old, &new, figures) : NAN;
    change->noise = known(between)        ? NOISE_BETWEEN_RUNS
                    : known(old.reach.up) ? NOISE_WITHIN_RUN
                                          : NOISE_UNKNOWN;
    if (change->noise == NOISE_UNKNOWN)
        return;
    // fmax passes over what is not known.
    const double least = fmax(between, MIN_NOISE);
    // What the CPUs' own change of speed would do, where several runs do not show it.
    const double by_cpu = known(between)
                              ? 0
                              : judging->slowdown * fmax(old.follows_cpu, new.follows_cpu) *
                                    (change->metric == METRIC_RATE ? -1 : 1);
    const double moved = new.mean - old.mean;
    change->low = expm1(moved - fmax(least, hypot(new.reach.down, old.reach.up)) - fmax(by_cpu, 0));
    change->high =
        expm1(moved + fmax(least, hypot(new.reach.up, old.reach.down)) - fmin(by_cpu, 0));
}

static enum outcome outcome_of(const struct change *change, bool beyond_tolerance)
{
    if (change->noise == NOISE_UNKNOWN && change->metric != METRIC_RATE)
        return OUTCOME_NOT_JUDGED;
    if (change->noise == NOISE_UNKNOWN && !beyond_tolerance)
        return OUTCOME_WITHIN_TOLERANCE;
    if (change->low <= 0 && change->high >= 0)
        return OUTCOME_WITHIN_NOISE;
    return (change->change > 0) == (change->metric == METRIC_RATE) ? OUTCOME_BETTER : OUTCOME_WORSE;
}

static double figure_from(const struct side_estimate *estimate, const struct number_list *figures)
{
    return figures->count == 1 ? figures->items[0] : exp(estimate->mean);
}

static double mean_reference(const struct result_files *side)
{
    double sum = 0;
    double count = 0;
    FOR_EACH (result, side->results) {
        FOR_EACH (measurement, result->measurements) {
            if (!measurement->rounds.count || !(measurement->cpu.reference_ns > 0))
                continue;
            sum += measurement->cpu.reference_ns;
            count++;
        }
    }
    return sum / count;
}

static const char *cpu_model_of(const struct result_files *side)
{
    const struct result *first = side->results.items[0];
    return first->machines.count ? first->machines.items[0]->cpu_model : NULL;
}

// A move to a slower kind of CPU is a loss like any other.
double cpu_slowdown(const struct result_files sides[SIDES])
{
    const double slowdown =
        log(mean_reference(&sides[SIDE_NEW]) / mean_reference(&sides[SIDE_OLD]));
    return known(slowdown) &&
                   text_equal(cpu_model_of(&sides[SIDE_OLD]), cpu_model_of(&sides[SIDE_NEW]))
               ? slowdown
               : 0;
}

void judge_change(struct change *change, const struct match *match, const struct judging *judging)
{
    const struct result_files *sides = judging->sides;
    const struct side_estimate old =
        estimate_side(&match->runs[SIDE_OLD], &sides[SIDE_OLD], change, &change->old_runs);
    const struct side_estimate new =
        estimate_side(&match->runs[SIDE_NEW], &sides[SIDE_NEW], change, &change->new_runs);
    change->old = figure_from(&old, &change->old_runs);
    change->new = figure_from(&new, &change->new_runs);
    if (old.runs == 0 || new.runs == 0) {
        change->outcome = old.runs ? OUTCOME_ONLY_OLD : OUTCOME_ONLY_NEW;
        return;
    }
    change->change = expm1(new.mean - old.mean);
    set_interval(change, old, new, judging);
    // A loss of exactly the tolerance passes, whatever the rounding.
    const bool beyond_tolerance = fabs(change->change) > judging->tolerance + NEXT_TO_NOTHING;
    change->outcome = outcome_of(change, beyond_tolerance);
    change->regression = change->outcome == OUTCOME_WORSE && beyond_tolerance;
}
