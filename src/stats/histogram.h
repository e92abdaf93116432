// A latency histogram that holds any 64-bit value, so nothing is ever dropped or clipped.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each doubling is cut into 64 buckets. A bucket is then at most 1/64 of its lower edge wide, and
// its middle is within 1/128 (0.78%) of anything in it. Values under 128 are exact.
#define HISTOGRAM_STEP_BITS 6
#define HISTOGRAM_STEPS (1U << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_BUCKETS ((size_t)(65 - HISTOGRAM_STEP_BITS) * HISTOGRAM_STEPS)

// All zeros is empty.
struct histogram {
    uint64_t sum, max;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

static inline size_t histogram_bucket(uint64_t value)
{
    const unsigned shift =
        63U - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);
    return ((size_t)shift << HISTOGRAM_STEP_BITS) + (size_t)(value >> shift);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    histogram->counts[histogram_bucket(value)] += times;
    histogram->sum += value * times;
    if (value > histogram->max)
        histogram->max = value;
}

// The middle of a bucket.
uint64_t histogram_value(size_t bucket);

void histogram_merge(struct histogram *into, const struct histogram *from);
uint64_t histogram_count(const struct histogram *histogram);

// The least value that `share` of the samples do not exceed; NAN when empty.
double histogram_quantile(const struct histogram *histogram, double share);

// The 95% interval of that quantile. `high` is INFINITY when there are too few samples to bound it.
void histogram_quantile_interval(const struct histogram *histogram, double share, double *low,
                                 double *high);
