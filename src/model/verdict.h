// What limits an application or slows a machine, and how sure that is.
#pragma once

#include "model/budget.h"

enum confidence {
    CONFIDENCE_ABSENT,
    CONFIDENCE_CLEAR,  // observed, or at 90% of a ceiling
    CONFIDENCE_LIKELY, // inferred, from 75%
};

extern const char *const confidence_names[];

struct suspect {
    int pid;
    char *command, *cgroup;
    double share;
    uint64_t processes;
    bool with_children;
};

struct verdict {
    char *subject, *host;
    enum cause cause;
    enum confidence confidence;
    double share, ceiling_bytes_per_second;
    LIST(struct suspect *) suspects;
    char *summary;
    struct text_list evidence, advice, measurements;
    LIST(struct budget_part *) budget;
    LIST(struct budget_phase *) phases;
    LIST(struct prediction *) predictions;
    struct gap *gap;
    struct episode *episode;
};

struct verdict_list {
    struct verdict **items;
    size_t count;
};

// "tar (pid 812)", "31 dd processes" or "cgroup /backup", for the caller to free.
char *suspect_name(const struct suspect *suspect);

extern const struct schema verdict_schema, suspect_schema;
