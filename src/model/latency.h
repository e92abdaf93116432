// A latency distribution as a result keeps it.
#pragma once

#include "model/schema.h"
#include "stats/histogram.h"

// Nanoseconds.
struct latency {
    double mean, p50, p90, p99, p999, max;
};

// The buckets that are not empty.
struct distribution {
    struct number_list value_ns, count;
};

extern const struct schema latency_schema, distribution_schema;

void latency_from_histogram(struct latency *latency, const struct histogram *histogram);
void distribution_from_histogram(struct distribution *distribution,
                                 const struct histogram *histogram);

// Adds a saved distribution to a histogram; `latency` restores its exact mean and maximum.
void distribution_add_to(const struct distribution *distribution, const struct latency *latency,
                         struct histogram *histogram);
