#include "stats/histogram.h"

#include "base/alloc.h"

#include <math.h>

uint64_t histogram_value(size_t bucket)
{
    if (bucket < (size_t)2 * HISTOGRAM_STEPS)
        return bucket;
    const size_t shift = bucket / HISTOGRAM_STEPS - 1;
    const uint64_t lower_edge = (uint64_t)(bucket % HISTOGRAM_STEPS + HISTOGRAM_STEPS) << shift;
    return lower_edge + (UINT64_C(1) << (shift - 1));
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->counts[i] += from->counts[i];
    into->sum += from->sum;
    into->max = MAX(into->max, from->max);
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += histogram->counts[i];
    return count;
}

static double value_at_rank(const struct histogram *histogram, double rank, uint64_t count)
{
    if (rank >= (double)count)
        return (double)histogram->max;
    uint64_t seen = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->counts[i];
        if (seen > 0 && (double)seen >= rank)
            return (double)MIN(histogram_value(i), histogram->max);
    }
    return (double)histogram->max;
}

double histogram_quantile(const struct histogram *histogram, double share)
{
    const uint64_t count = histogram_count(histogram);
    return count ? value_at_rank(histogram, ceil(share * (double)count - 1e-9), count) : NAN;
}

void histogram_quantile_interval(const struct histogram *histogram, double share, double *low,
                                 double *high)
{
    // The number of samples below the true quantile is binomial.
    const uint64_t count = histogram_count(histogram);
    const double rank = share * (double)count;
    const double reach = 1.96 * sqrt(rank * (1 - share));
    const double top = ceil(rank + reach);
    *low = rank - reach >= 1 ? value_at_rank(histogram, floor(rank - reach), count) : 0;
    *high = count > 0 && top <= (double)count ? value_at_rank(histogram, top, count) : INFINITY;
}
