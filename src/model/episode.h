// A stretch of a timeline that was worse than the quiet level. Each belongs to a verdict, which
// gives its cause; the overall verdict has none.
#pragma once

#include "model/timeline.h"

struct episode {
    double started_at, start_seconds, seconds;
    bool from_start, to_end;
    enum probe_kind probe;
    double quiet_ns, typical_ns, worst_ns, slowdown;
    double period_seconds;
    char *rule;
};

extern const struct schema episode_schema;
