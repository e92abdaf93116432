// A tool's interval reports, kept as a run's rate over time.
#pragma once

#include "model/measurement.h"
#include "stats/series.h"

// The run had moved `bytes` after `seconds`. The series starts as zeros, and takes the length of
// its intervals from the first call.
void intervals_follow(struct series *series, double seconds, double bytes);

void intervals_keep(const struct series *series, struct measurement *run);
