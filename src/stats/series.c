#include "stats/series.h"

#include "base/alloc.h"
#include "stats/summary.h"

#include <math.h>

#define MAX_BATCHES 20
#define FEWEST_BATCHES 4
#define MIN_REGULAR_STEPS 16 // fewer could keep to a straight line by chance

// Rounds of one run share that minute's luck, so more than this many narrow the interval no
// further.
#define INDEPENDENT_ROUNDS 3
// The spread that is usual beside a figure counts for as much as five rounds of its own.
#define USUAL_FREEDOM 4
#define ROUNDS_BEFORE_A_FALL 5

#define STEP_MIN_SAMPLES 4
#define STEP_MIN_FALL 0.25
#define STEP_MIN_EXPLAINED 0.8 // a straight slope explains 0.75 of its variance as a step

void series_start(struct series *series, double interval_seconds)
{
    *series = (struct series){.interval_seconds = interval_seconds};
}

static void halve_resolution(struct series *series)
{
    series->count /= 2;
    for (size_t i = 0; i < series->count; i++)
        series->rates[i] = (series->rates[2 * i] + series->rates[2 * i + 1]) / 2;
    series->interval_seconds *= 2;
}

void series_advance(struct series *series, double seconds, double total)
{
    if (seconds <= series->last_seconds)
        return;
    const double slope = (total - series->last_total) / (seconds - series->last_seconds);
    for (;;) {
        const double edge = (double)(series->count + 1) * series->interval_seconds;
        if (edge > seconds)
            break;
        const double at_edge = series->last_total + slope * (edge - series->last_seconds);
        series->rates[series->count++] =
            (at_edge - series->total_at_edge) / series->interval_seconds;
        series->total_at_edge = at_edge;
        if (series->count == SERIES_CAPACITY)
            halve_resolution(series);
    }
    series->last_seconds = seconds;
    series->last_total = total;
}

static double margin_of_batches(const double *rates, size_t count, size_t batches)
{
    double means[MAX_BATCHES];
    for (size_t i = 0; i < batches; i++) {
        const size_t first = i * count / batches;
        means[i] = summary_mean(rates + first, (i + 1) * count / batches - first);
    }
    return summary_t95((double)batches - 1, 1) * summary_deviation(means, batches) /
           sqrt((double)batches);
}

double series_margin(const double *rates, size_t count)
{
    const double mean = summary_mean(rates, count);
    if (count < 3 || !(mean > 0))
        return NAN;
    // Batch means: a batch longer than the correlation is independent of the next. That length is
    // not known, so take the wider of the intervals from short batches and from long ones.
    const double fine = margin_of_batches(rates, count, CLAMP(count / 2, 3, MAX_BATCHES));
    const double coarse = margin_of_batches(rates, count, MIN(count, FEWEST_BATCHES));
    return MAX(fine, coarse) / mean;
}

double series_margin_of_steps(const double *rates, size_t count, double steps)
{
    const double margin = series_margin(rates, count);
    const double mean = summary_mean(rates, count);
    double ahead = 0;
    double furthest = 0;
    for (size_t i = 0; i < count; i++) {
        ahead += rates[i] - mean;
        furthest = fmax(furthest, fabs(ahead));
    }
    const double share = furthest / (mean * (double)count);
    return !isnan(margin) && steps >= MIN_REGULAR_STEPS && share * steps <= 1 ? fmin(margin, share)
                                                                              : margin;
}

// The split that leaves the least variance about the two means, and the share that it explains.
static double best_split(const double *rates, size_t count, size_t *at)
{
    const double mean = summary_mean(rates, count);
    const double deviation = summary_deviation(rates, count);
    double excess = 0;
    double best = 0;
    for (size_t i = 1; i < count; i++) {
        excess += rates[i - 1] - mean;
        const double explained = excess * excess * (double)count / (double)(i * (count - i));
        if (excess > 0 && explained > best) {
            best = explained;
            *at = i;
        }
    }
    return best > 0 ? best / (deviation * deviation * (double)(count - 1)) : 0;
}

bool series_find_step_down(const double *rates, size_t count, struct fall *step)
{
    size_t at = 0;
    const double explained = best_split(rates, count, &at);
    const size_t rest = count - at;
    // The lower level must have lasted: a tenth of the run, or it may be a passing dip.
    if (at < STEP_MIN_SAMPLES || rest < MAX(STEP_MIN_SAMPLES, count / 10))
        return false;
    // The two samples around the split may hold some of each level.
    const double before = summary_mean(rates, at - 1);
    const double after = summary_mean(rates + at + 1, rest - 1);
    const double ending = summary_mean(rates + count - MAX(rest / 4, 2), MAX(rest / 4, 2));
    const double halfway = (before + after) / 2;
    // A short burst before a long, noisy tail explains little variance but is just as distinct.
    const bool apart =
        summary_quantile(rates, at, 0.1) > 1.3 * summary_quantile(rates + at, rest, 0.95);
    if (after > before * (1 - STEP_MIN_FALL) || ending > halfway ||
        (explained < STEP_MIN_EXPLAINED && !apart))
        return false;
    *step = (struct fall){at, before, after};
    return true;
}

double series_spread(const double *rates, size_t count)
{
    return summary_deviation(rates, count) / summary_mean(rates, count);
}

// A moderated t: the two variances are averaged by their degrees of freedom.
double series_margin_of_rounds(const double *rates, size_t count, double usual_spread)
{
    const double spread = series_spread(rates, count);
    double freedom = (double)count - 1;
    double variance = spread * spread;
    if (spread * CHANCE_FACTOR > usual_spread && spread < CHANCE_FACTOR * usual_spread) {
        variance = (freedom * variance + USUAL_FREEDOM * usual_spread * usual_spread) /
                   (freedom + USUAL_FREEDOM);
        freedom += USUAL_FREEDOM;
    }
    return summary_t95(freedom, 1) * sqrt(variance / (double)MIN(count, INDEPENDENT_ROUNDS));
}

size_t series_last_level(const double *rates, size_t count, double fall)
{
    for (size_t at = count; at-- > 1;) {
        const double high = summary_quantile(rates + at, count - at, 0.9);
        const size_t recent = MIN(at, ROUNDS_BEFORE_A_FALL);
        // The round before may hold some of each level. One lucky round is no level at all.
        if (rates[at - 1] > sqrt(fall) * high &&
            summary_quantile(rates + at - recent, recent, 0.5) > fall * high &&
            summary_quantile(rates, at, 0.5) > fall * high)
            return at;
    }
    return 0;
}
