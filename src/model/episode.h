// A stretch of a timeline that was worse than the quiet level. Each belongs to a verdict, which
// gives its cause; the overall verdict has none.
#pragma once

#include "model/timeline.h"

// What showed that something had slowed.
enum symptom {
    SYMPTOM_ABSENT, // a cgroup's, the scheduler's or the hypervisor's counters
    SYMPTOM_MEDIAN,
    SYMPTOM_TAIL,
    SYMPTOM_VICTIM_LATENCY,
    SYMPTOM_FLUSH_LATENCY,
    SYMPTOM_DEVICE_LATENCY,
    SYMPTOM_VICTIM_PACE,
    SYMPTOMS,
};

struct episode {
    double started_at, start_seconds, seconds;
    bool from_start, to_end;
    enum probe_kind probe;
    enum symptom symptom;
    double quiet_ns, typical_ns, worst_ns, slowdown;
    double period_seconds;
    char *rule;
};

extern const struct schema episode_schema;
