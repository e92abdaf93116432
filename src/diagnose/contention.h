// From a timeline alone to episodes, their causes and the overall answer.
#pragma once

#include "model/result.h"
#include "model/timeline.h"

// Sets each track's quiet level, and appends the overall verdict, then one for each episode in
// order of time, and the findings.
void contention_diagnose(struct timeline *timeline, struct result *result);

// Gives a track its level in an earlier result: a contention timeline, or a latency measured with
// one small request in flight. With `any_target`, the only one of its kind will do, whatever its
// name. False if the result holds nothing for the track.
bool contention_take_baseline(struct track *track, const struct result *baseline, bool any_target);
