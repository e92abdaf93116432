// Short windows of a disk load, and the figure that several of them make.
#pragma once

#include "jobs/disk/workers.h"
#include "run/window.h"

// Runs a window, and again if the process or the machine was stopped in it. As disk_run otherwise.
struct measurement *disk_run_awake(struct disk_session *session, const struct disk_load *load,
                                   const struct window_plan *plan);

// A round that takes about this long with its sync, for the caller to own. NULL if the session
// stopped.
struct measurement *disk_round(struct disk_session *session, const struct disk_load *load,
                               double seconds);

// Adds such a round. False if the session stopped.
bool disk_round_add(struct disk_session *session, const struct disk_load *load, double seconds,
                    struct rounds *rounds);

// Replaces a figure's rates and evidence with those of the rounds.
void disk_rounds_merge(const struct rounds *rounds, struct measurement *figure);
