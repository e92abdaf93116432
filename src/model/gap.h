// A run against each of its ceilings. gap.c says what each field means.
#pragma once

#include "model/cause.h"
#include "model/schema.h"

// One bar: `share` of `bytes_per_second`, labelled `name`.
struct bound {
    char *name;
    enum cause cause;
    double bytes_per_second, used_bytes_per_second, share, floor_seconds;
    bool exceeded, alternative, rough;
    char *basis, *measurement;
};

struct gap {
    double bytes_per_second, seconds, floor_seconds;
    double cpu_share, in_flight;
    LIST(struct bound *) bounds;
    double gain;
    char *next_ceiling, *rule;
    struct text_list commands;
};

extern const struct schema gap_schema, bound_schema;
