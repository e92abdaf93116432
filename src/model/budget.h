// Where a run's wall time goes, and what a change would do to it. budget.c says what each field
// means.
#pragma once

#include "model/waits.h"

enum part {
    PART_ABSENT,
    PART_CPU,
    PART_RUN_QUEUE,
    PART_SYNC,
    PART_DISK,
    PART_METADATA,
    PART_MEMORY,
    PART_NETWORK,
    PART_LOCK,
    PART_OTHER,
    PART_IDLE,
    PARTS,
};

extern const char *const part_names[];

struct budget_part {
    enum part part;
    double share;
    char *where, *call, *threads;
    enum direction direction;
    double occupied_share, ops_per_second, latency_ns, used_share;
    char *against;
    double waiters;
    char *waiting_threads;
    struct number_list intervals;
};

struct budget_phase {
    double from_seconds, until_seconds;
    enum part part;
    double share;
    char *where, *threads;
    enum cause cause;
};

struct prediction {
    char *change;
    bool asked;
    double gain, low, high;
    enum cause cause;
    double bytes_per_second, ops_per_second, seconds;
    struct text_list doubts, measurements;
};

extern const struct schema budget_part_schema, budget_phase_schema, prediction_schema;
