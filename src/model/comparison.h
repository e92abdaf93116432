// Two sets of results side by side. comparison.c says what each field means.
#pragma once

#include "model/quantity.h"

enum metric {
    METRIC_ABSENT,
    METRIC_RATE,
    METRIC_P50,
    METRIC_P99,
};

enum noise {
    NOISE_ABSENT,
    NOISE_BETWEEN_RUNS,
    NOISE_WITHIN_RUN,
    NOISE_UNKNOWN,
};

enum outcome {
    OUTCOME_ABSENT,
    OUTCOME_BETTER,
    OUTCOME_WORSE,
    OUTCOME_WITHIN_NOISE,
    OUTCOME_WITHIN_TOLERANCE, // the noise is not known
    OUTCOME_NOT_JUDGED,       // a latency whose noise is not known
    OUTCOME_ONLY_OLD,
    OUTCOME_ONLY_NEW,
};

extern const char *const metric_names[];

struct change {
    enum resource resource;
    char *test;
    enum direction direction;
    enum scope scope;
    char *name, *host, *target, *peer, *label;
    enum metric metric;
    enum quantity quantity;
    double old, new;
    struct number_list old_runs, new_runs;
    double change, low, high;
    enum noise noise;
    enum outcome outcome;
    bool regression;
};

struct difference {
    char *what, *subject;
    struct text_list old, new, old_names, new_names;
};

struct comparison {
    double tolerance;
    struct text_list old_files, new_files;
    LIST(struct change *) changes;
    LIST(struct difference *) differences;
};

extern const struct schema comparison_schema, change_schema, difference_schema;

// "regression", "within noise" and so on.
const char *change_verdict(const struct change *change);

// "+3.1%", "-10%"
struct label format_change(double share);
