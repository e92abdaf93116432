// From a timeline alone to episodes, their causes and the overall answer.
#pragma once

#include "diagnose/contention/baseline.h"
#include "model/timeline.h"

// Sets each track's quiet level, and appends the overall verdict, then one for each episode in
// order of time, and the findings.
void contention_diagnose(struct timeline *timeline, struct result *result);

// Judges the timelines of a saved result afresh, and moves them and their measurements into
// `result`. `name` is for messages.
int contention_replay(struct result *saved, const char *name, const struct baseline *baseline,
                      struct result *result, struct error *error);
