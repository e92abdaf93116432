// Which part of a watched run's time leads it, as a whole and phase by phase.
#pragma once

#include "diagnose/explain/run.h"

// Sets the run's budget and its lead, which stays NULL if no part stands out.
void lead_choose(struct run *run);

// Adds the verdict's phases, if different parts lead at different times.
void lead_find_phases(struct run *run);

// The share of the time that it neither works nor waits for anything outside. Time on a run queue
// is left out: on a crowded machine every thread has it, whatever holds the application back.
double lead_idle_share(const struct run *run);
