#include "base/alloc.h"
#include "kernels/payload.h"
#include "stats/histogram.h"
#include "stats/series.h"
#include "stats/summary.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static double uniform(uint64_t *random)
{
    return (double)random_below(random, 1000001) / 1e6;
}

static void every_value_is_kept_within_one_percent(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int i = 0; i < 200000; i++) {
        const uint64_t value = i ? random_next(&random) >> random_below(&random, 64) : UINT64_MAX;
        const size_t bucket = histogram_bucket(value);
        assert_true(bucket < HISTOGRAM_BUCKETS);
        assert_true(fabs((double)histogram_value(bucket) - (double)value) <= 0.008 * (double)value);
    }
}

static void merged_percentiles_are_those_of_all_the_samples(void **state)
{
    (void)state;
    static struct histogram quick;
    static struct histogram slow;
    for (uint64_t value = 1; value <= 9900; value++)
        histogram_add(&quick, value * 100, 1);
    histogram_add(&slow, 123456789012, 100);
    histogram_merge(&quick, &slow);
    assert_int_equal(histogram_count(&quick), 10000);
    assert_true(fabs(histogram_quantile(&quick, 0.5) / 500000 - 1) < 0.01);
    assert_true(fabs(histogram_quantile(&quick, 0.99) / 990000 - 1) < 0.01);
    assert_true(histogram_quantile(&quick, 0.999) > 1.2e11);
    assert_true(histogram_quantile(&quick, 1) == 123456789012.0);
}

static void a_day_fits_the_series_and_keeps_its_total(void **state)
{
    (void)state;
    static struct series series;
    series_start(&series, 0.25);
    for (int second = 1; second <= 86400; second++)
        series_advance(&series, second, 1000.0 * second);
    assert_in_range(series.count, SERIES_CAPACITY / 2, SERIES_CAPACITY);
    assert_true((double)series.count * series.interval_seconds >
                86400 - series.interval_seconds - 1);
    assert_true(fabs(summary_mean(series.rates, series.count) - 1000) < 1e-6);
}

// The share of 95% intervals that hold the true mean, when each sample keeps `memory` of the last.
static double coverage(double memory)
{
    uint64_t random = 7;
    int held = 0;
    for (int run = 0; run < 1000; run++) {
        double rates[64];
        double drift = 0;
        for (int i = -64; i < 64; i++) {
            drift = memory * drift + uniform(&random) - 0.5;
            rates[MAX(i, 0)] = 100 + drift;
        }
        const double mean = summary_mean(rates, COUNT_OF(rates));
        held += fabs(mean - 100) <= series_margin(rates, COUNT_OF(rates)) * mean;
    }
    return held / 1000.0;
}

static void error_bars_hold_the_truth_for_correlated_samples_too(void **state)
{
    (void)state;
    assert_true(coverage(0) >= 0.94);
    assert_true(coverage(0.8) >= 0.9); // a plain standard error holds it half the time
}

static bool steps(double (*level)(size_t), size_t count, struct fall *step)
{
    uint64_t random = 3;
    double rates[SERIES_CAPACITY];
    for (size_t i = 0; i < count; i++)
        rates[i] = level(i) * (0.9 + 0.2 * uniform(&random));
    return series_find_step_down(rates, count, step);
}

static double burst(size_t i)
{
    return i < 12 ? 262 : 128;
}

static double dip(size_t i)
{
    return i >= 20 && i < 32 ? 30 : 100;
}

static double slope(size_t i)
{
    return 100 - 1.5 * (double)i;
}

static double rise(size_t i)
{
    return i < 20 ? 50 : 100;
}

static void a_step_is_found_and_a_dip_slope_or_rise_is_not(void **state)
{
    (void)state;
    struct fall step;
    const size_t lengths[] = {40, 1000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        assert_true(steps(burst, lengths[i], &step));
        assert_int_equal(step.at, 12);
        assert_true(fabs(step.before / 262 - 1) < 0.05 && fabs(step.after / 128 - 1) < 0.05);
    }
    assert_false(steps(dip, 40, &step));
    assert_false(steps(slope, 40, &step));
    assert_false(steps(rise, 40, &step));
}

static void rounding_to_whole_blocks_is_not_noise(void **state)
{
    (void)state;
    const double rates[] = {20, 20, 20, 14, 26, 20, 20, 20, 20, 20, 20, 14, 26, 20, 20, 20};
    const double as_noise = series_margin(rates, 16);
    assert_true(as_noise > 0.08);
    assert_true(series_margin_of_steps(rates, 16, 38) < 0.02);
    // Small blocks cannot explain such swings, and a handful proves no regularity.
    assert_true(series_margin_of_steps(rates, 16, 10000) == as_noise);
    assert_true(series_margin_of_steps(rates, 16, 8) == as_noise);
}

static void students_t_matches_its_table(void **state)
{
    (void)state;
    assert_float_equal(summary_t95(1, 1), 12.706, 1e-3);
    assert_float_equal(summary_t95(4, 1), 2.776, 1e-3);
    assert_float_equal(summary_t95(9, 5), 3.250, 1e-3);
    assert_float_equal(summary_t95(INFINITY, 10), 2.81, 0.02);
}

static void the_last_level_follows_the_last_lasting_fall(void **state)
{
    (void)state;
    const double two_falls[] = {900, 1000, 950, 400, 410, 400, 400, 220, 100, 101, 99};
    assert_int_equal(series_last_level(two_falls, COUNT_OF(two_falls), 1.33), 8);
    assert_int_equal(series_last_level(two_falls, 7, 1.33), 3);
    const double dip[] = {100, 100, 100, 40, 40, 100, 100};
    const double spike[] = {100, 100, 100, 300, 100, 100, 100};
    assert_int_equal(series_last_level(dip, COUNT_OF(dip), 1.33), 0);
    assert_int_equal(series_last_level(spike, COUNT_OF(spike), 1.33), 0);
}

// A fifth of the variance is the run's own luck, which no round of it can show.
static void bars_from_rounds_allow_for_the_luck_of_a_run(void **state)
{
    (void)state;
    uint64_t random = 7;
    int held = 0;
    for (int run = 0; run < 1000; run++) {
        const double luck = (uniform(&random) - 0.5) * 0.1;
        double rates[8];
        for (size_t i = 0; i < COUNT_OF(rates); i++)
            rates[i] = 1 + luck + (uniform(&random) - 0.5) * 0.2;
        const double mean = summary_mean(rates, COUNT_OF(rates));
        held += fabs(mean - 1) <= mean * series_margin_of_rounds(rates, COUNT_OF(rates), NAN);
    }
    assert_in_range(held, 900, 990);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_t_matches_its_table),
        cmocka_unit_test(the_last_level_follows_the_last_lasting_fall),
        cmocka_unit_test(bars_from_rounds_allow_for_the_luck_of_a_run),
        cmocka_unit_test(rounding_to_whole_blocks_is_not_noise),
        cmocka_unit_test(every_value_is_kept_within_one_percent),
        cmocka_unit_test(merged_percentiles_are_those_of_all_the_samples),
        cmocka_unit_test(a_day_fits_the_series_and_keeps_its_total),
        cmocka_unit_test(error_bars_hold_the_truth_for_correlated_samples_too),
        cmocka_unit_test(a_step_is_found_and_a_dip_slope_or_rise_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
