// From a timeline alone to episodes, their causes and the overall answer.
#pragma once

#include "model/timeline.h"

// An earlier result, whose quiet levels a timeline is judged against. All zeros is none.
struct baseline {
    struct result *result;
    const char *name;
};

// Gives each track its level from a contention timeline, or from a latency that was measured with
// one small request in flight. Notes the tracks that get none, and refuses if that is all of them.
int contention_use_baseline(struct timeline *timeline, const struct baseline *baseline,
                            struct result *result, struct error *error);

// Sets each track's quiet level, and appends the overall verdict, then one for each episode in
// order of time, and the findings.
void contention_diagnose(struct timeline *timeline, struct result *result);

// The overall answer, from episodes that come in order of their starts.
struct verdict *headline_of(const struct timeline *timeline, const struct verdict_list *episodes);

// Judges the timelines of a saved result afresh, and moves them and their measurements into
// `result`. `name` is for messages.
int contention_replay(struct result *saved, const char *name, const struct baseline *baseline,
                      struct result *result, struct error *error);
