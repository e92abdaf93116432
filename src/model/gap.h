// A run against each of its ceilings. gap.c says what each field means.
#pragma once

#include "model/machine.h"
#include "model/measurement.h"

// What a run's operations are.
enum unit {
    UNIT_ABSENT,
    UNIT_COMMITS,
    UNIT_FLUSHES,
    UNIT_REQUESTS,
    UNIT_FILES,
    UNIT_DISK_REQUESTS,
};

extern const char *const unit_names[];

// One bar: `share` of `bytes_per_second`, labelled `name`.
struct bound {
    char *name;
    enum cause cause;
    enum direction direction;
    enum limit_kind limit;
    double bytes_per_second, ops_per_second, used_bytes_per_second, share, floor_seconds;
    bool exceeded, alternative, rough;
    char *basis, *measurement;
};

struct gap {
    double bytes_per_second, ops_per_second;
    enum unit unit;
    double seconds, floor_seconds;
    double cpu_share, in_flight, write_amplification;
    bool lacks_shape;
    LIST(struct bound *) bounds;
    double gain;
    char *next_ceiling, *rule;
    struct text_list commands;
};

extern const struct schema gap_schema, bound_schema;
