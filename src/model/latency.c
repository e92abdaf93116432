#include "model/latency.h"

#define SCHEMA_OF struct latency
static const struct field latency_fields[] = {
    FIELD(mean, FIGURE, "The exact mean."),
    FIELD(p50, FIGURE, "The median. Percentiles are within 1%."),
    FIELD(p90, FIGURE, "The 90th percentile."),
    FIELD(p99, FIGURE, "The 99th percentile."),
    FIELD(p999, FIGURE, "The 99.9th percentile."),
    FIELD(max, FIGURE, "The exact maximum."),
};
DEFINE_SCHEMA(latency);
#undef SCHEMA_OF

#define SCHEMA_OF struct distribution
static const struct field distribution_fields[] = {
    FIELD(value_ns, FIGURES, "The middle of each bucket that is not empty, ascending."),
    FIELD(count, FIGURES, "The operations in each of those buckets."),
};
DEFINE_SCHEMA(distribution);

void latency_from_histogram(struct latency *latency, const struct histogram *histogram)
{
    const uint64_t count = histogram_count(histogram);
    *latency = (struct latency){
        .mean = count ? (double)histogram->sum / (double)count : NAN,
        .p50 = histogram_quantile(histogram, 0.5),
        .p90 = histogram_quantile(histogram, 0.9),
        .p99 = histogram_quantile(histogram, 0.99),
        .p999 = histogram_quantile(histogram, 0.999),
        .max = histogram_quantile(histogram, 1),
    };
}

void distribution_from_histogram(struct distribution *distribution,
                                 const struct histogram *histogram)
{
    schema_clear(&distribution_schema, distribution);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (histogram->counts[i] == 0)
            continue;
        LIST_PUSH(distribution->value_ns, (double)histogram_value(i));
        LIST_PUSH(distribution->count, (double)histogram->counts[i]);
    }
}

// A saved file can hold any number at all.
static uint64_t whole(double figure)
{
    return figure > 0 ? (uint64_t)fmin(figure, 0x1p63) : 0;
}

void distribution_add_to(const struct distribution *distribution, const struct latency *latency,
                         struct histogram *histogram)
{
    const uint64_t sum_before = histogram->sum;
    const uint64_t max_before = histogram->max;
    double count = 0;
    for (size_t i = 0; i < MIN(distribution->value_ns.count, distribution->count.count); i++) {
        histogram_add(histogram, whole(distribution->value_ns.items[i]),
                      whole(distribution->count.items[i]));
        count += distribution->count.items[i];
    }
    if (known(latency->mean))
        histogram->sum = sum_before + whole(latency->mean * count);
    if (known(latency->max))
        histogram->max = MAX(max_before, whole(latency->max));
}
