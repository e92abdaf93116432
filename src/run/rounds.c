#include "run/rounds.h"

#include "stats/series.h"
#include "stats/summary.h"

#define MAX_ROUNDS 12
#define SETTLED_MARGIN 0.02
#define MIN_STEP 1.2 // or the rate has come back since, and it was a dip
#define STARVED_SHARE 0.25
#define LONGEST_BREAK_SECONDS 0.25

void rounds_free(struct rounds *rounds)
{
    FOR_EACH (round, *rounds)
        schema_free(&measurement_schema, round);
    free((void *)rounds->items);
    *rounds = (struct rounds){0};
}

// Not its headline, which leaves out what came before a step within it.
static double rate_of(const struct measurement *round)
{
    return round->bytes / round->seconds;
}

static struct number_list counted_rates(const struct rounds *rounds)
{
    struct number_list rates = {0};
    for (size_t i = rounds->first; i < rounds->count; i++)
        LIST_PUSH(rates, rate_of(rounds->items[i]));
    return rates;
}

// The share of the time for which workers were ready, but had no CPU.
static double starved_share(const struct rounds *rounds, size_t from, size_t to)
{
    double sum = 0;
    for (size_t i = from; i < to; i++)
        sum +=
            fmax(rounds->items[i]->cpu.wait_share, 0) + fmax(rounds->items[i]->cpu.steal_share, 0);
    return sum / (double)(to - from);
}

// After a device's step its workers have less to do, and wait less for a CPU, not more.
static bool came_with_a_busier_machine(const struct rounds *rounds, size_t at)
{
    const double after = starved_share(rounds, at, rounds->count);
    return after > STARVED_SHARE && after > starved_share(rounds, rounds->first, at);
}

void rounds_find_step(struct rounds *rounds, double fall, size_t lasting)
{
    const struct number_list rates = counted_rates(rounds);
    const size_t at = series_last_level(rates.items, rates.count, fall);
    if (at > 0 && rates.count - at >= lasting &&
        !came_with_a_busier_machine(rounds, rounds->first + at))
        rounds->first = rounds->level = rounds->first + at;
    free(rates.items);
}

static double seconds_with_break(const struct rounds *rounds, size_t at)
{
    const struct measurement *round = rounds->items[at];
    const double to_next =
        at + 1 < rounds->count ? rounds->items[at + 1]->started_at - round->started_at : NAN;
    return to_next < round->seconds + LONGEST_BREAK_SECONDS ? fmax(to_next, round->seconds)
                                                            : round->seconds;
}

struct round_stretch rounds_stretch(const struct rounds *rounds, size_t from, size_t to)
{
    struct round_stretch stretch = {0};
    for (size_t i = from; i < to; i++) {
        stretch.seconds += seconds_with_break(rounds, i);
        stretch.bytes += seconds_with_break(rounds, i) * rate_of(rounds->items[i]);
    }
    return stretch;
}

double rounds_spread(const struct rounds *rounds)
{
    const struct number_list rates = counted_rates(rounds);
    const double spread = series_spread(rates.items, rates.count);
    free(rates.items);
    return spread;
}

bool rounds_want_more(const struct rounds *rounds, bool late)
{
    const struct number_list rates = counted_rates(rounds);
    const bool settled = series_margin_of_rounds(rates.items, rates.count, NAN) <= SETTLED_MARGIN;
    free(rates.items);
    return rates.count < MIN_ROUNDS || (!late && !settled && rates.count < MAX_ROUNDS);
}

static void merge_latency(const struct rounds *rounds, struct measurement *figure)
{
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    figure->rounds_p99_ns.count = 0;
    for (size_t i = rounds->first; i < rounds->count; i++) {
        const struct measurement *round = rounds->items[i];
        distribution_add_to(&round->histogram, &round->latency_ns, histogram);
        if (known(round->latency_ns.p99))
            LIST_PUSH(figure->rounds_p99_ns, round->latency_ns.p99);
    }
    latency_from_histogram(&figure->latency_ns, histogram);
    distribution_from_histogram(&figure->histogram, histogram);
    free(histogram);
}

static void merge_cpu(const struct rounds *rounds, struct measurement *figure)
{
    struct cpu_cost sum = {.busiest_cpu = figure->cpu.busiest_cpu};
    for (size_t i = rounds->first; i < rounds->count; i++) {
        const struct measurement *round = rounds->items[i];
        const double part = round->seconds / figure->seconds;
        sum.seconds += round->cpu.seconds;
        sum.ns_per_op += round->cpu.ns_per_op * round->bytes / figure->bytes;
        sum.ns_per_byte += round->cpu.ns_per_byte * round->bytes / figure->bytes;
        sum.busiest_share += round->cpu.busiest_share * part;
        sum.wait_share += round->cpu.wait_share * part;
        sum.interrupt_share += round->cpu.interrupt_share * part;
        sum.steal_share += round->cpu.steal_share * part;
        sum.others_share += round->cpu.others_share * part;
        sum.reference_ns += round->cpu.reference_ns * part;
        sum.throttled_share += round->cpu.throttled_share * part;
    }
    figure->cpu = sum;
}

static void merge_series(const struct rounds *rounds, struct measurement *figure)
{
    struct series *series = alloc_zeroed(1, sizeof *series);
    series_start(series, seconds_with_break(rounds, 0));
    for (size_t i = 0; i < rounds->count; i++) {
        const struct round_stretch one = rounds_stretch(rounds, i, i + 1);
        series_advance(series, series->last_seconds + one.seconds, series->last_total + one.bytes);
    }
    figure->series.interval_seconds = series->interval_seconds;
    figure->series.bytes_per_second.count = 0;
    for (size_t i = 0; i < series->count; i++)
        LIST_PUSH(figure->series.bytes_per_second, round(series->rates[i]));
    free(series);
}

static struct step_down step_of(const struct rounds *rounds, double after)
{
    // The last round before the step may hold some of each level.
    const struct round_stretch before = rounds_stretch(rounds, 0, MAX(rounds->level, 2) - 1);
    const double rate = before.bytes / before.seconds;
    if (rounds->level == 0 || rate < MIN_STEP * after)
        return (struct step_down){NAN, NAN, NAN};
    return (struct step_down){rounds_stretch(rounds, 0, rounds->level).seconds, rate, after};
}

void rounds_merge(const struct rounds *rounds, struct measurement *figure)
{
    if (rounds->first == rounds->count)
        return;
    figure->started_at = rounds->items[0]->started_at;
    figure->bytes = figure->ops = figure->seconds = 0;
    figure->peak_ops_per_second = figure->suspended_seconds = NAN;
    for (size_t i = rounds->first; i < rounds->count; i++) {
        const struct measurement *round = rounds->items[i];
        figure->bytes += round->bytes;
        figure->ops += round->ops;
        figure->seconds += round->seconds;
        figure->peak_ops_per_second = fmax(figure->peak_ops_per_second, round->peak_ops_per_second);
        figure->suspended_seconds = fmax(figure->suspended_seconds, round->suspended_seconds);
    }
    figure->bytes_per_second = rate_of(figure);
    figure->ops_per_second = figure->ops / figure->seconds;
    free(figure->rounds.items);
    figure->rounds = counted_rates(rounds);
    figure->margin = series_margin_of_rounds(figure->rounds.items, figure->rounds.count, NAN);
    figure->step_down = step_of(rounds, figure->bytes_per_second);
    merge_latency(rounds, figure);
    merge_cpu(rounds, figure);
    merge_series(rounds, figure);
}

void rounds_pool_margins(const struct result *result)
{
    FOR_EACH (figure, result->measurements) {
        if (figure->rounds.count < 2)
            continue;
        struct number_list spreads = {0};
        FOR_EACH (other, result->measurements)
            if (other->rounds.count >= 2 && measurements_share_target(other, figure))
                LIST_PUSH(spreads, series_spread(other->rounds.items, other->rounds.count));
        if (spreads.count > 1)
            figure->margin =
                series_margin_of_rounds(figure->rounds.items, figure->rounds.count,
                                        summary_quantile(spreads.items, spreads.count, 0.5));
        free(spreads.items);
    }
}
