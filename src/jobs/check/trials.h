// Runs the trials of `check` where they cannot hang it.
#pragma once

#include "model/checklist.h"

// Finds the checklist's mount and its room. Returns -1 for a directory that cannot be used.
int check_trials_locate(struct checklist *checklist, struct result *result, struct error *error);

// About how long check_trials_run takes, when each trial is given `seconds`.
double check_trials_seconds(double seconds);

// In both, an I/O error or a stall adds a finding and marks the checklist unfinished.
void check_trials_run(struct checklist *checklist, double seconds, struct result *result);
