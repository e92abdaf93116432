// A threshold that a mount must meet, and the profiles that such thresholds come in.
#pragma once

#include "base/units.h"
#include "model/schema.h"

enum check_outcome {
    CHECK_ABSENT,
    CHECK_PASS,
    CHECK_CANNOT_TELL,
    CHECK_WARNING,
    CHECK_FAIL,
};

enum required_figure {
    REQUIRED_ABSENT,
    REQUIRED_BYTE_RATE,
    REQUIRED_OP_RATE,
    REQUIRED_MEAN,
    REQUIRED_P50,
    REQUIRED_P90,
    REQUIRED_P95,
    REQUIRED_P99,
    REQUIRED_P999,
    REQUIRED_MAX,
    REQUIRED_FREE_BYTES,
    REQUIRED_FREE_INODES,
    REQUIRED_FILE_SYSTEM,
};

struct requirement {
    char *text, *profile, *test;
    enum required_figure figure;
    bool at_most, per_cpu, in_bits, overwrite, buffered;
    double threshold, tolerance;
    double offered_ops_per_second, offered_bytes_per_second;
    struct text_list file_systems;
    uint64_t block_bytes, depth, workers, size_bytes;

    enum check_outcome outcome;
    double value, low, high;
    char *measurement;
};

struct requirement_list {
    struct requirement **items;
    size_t count;
};

struct profile {
    char *name, *summary;
    struct text_list sources, assumptions;
};

struct profile_list {
    struct profile **items;
    size_t count;
};

extern const char *const check_outcome_names[], *const required_figure_names[];
extern const struct schema requirement_schema, profile_schema;

static inline bool is_latency_figure(enum required_figure figure)
{
    return figure >= REQUIRED_MEAN && figure <= REQUIRED_MAX;
}

// A value of the requirement's figure, in its unit. Near the threshold it has more digits.
struct label requirement_format(const struct requirement *requirement, double value);
