// One timed disk run, with the kernel's counters read before and after it.
#pragma once

#include "jobs/disk/workers.h"
#include "run/window.h"

// A measurement that says what the load is, with no figures yet.
struct measurement *disk_measurement_new(const struct disk_session *session,
                                         const struct disk_load *load);

// Runs any worker group against the session's target, and fills the figures and the evidence. All
// that the worker group moves counts as written if `writes`, and else as read. A failure or stall
// stops the session. Returns the worker pool, for its reports and to be freed, or NULL if it could
// not start.
struct worker_pool *disk_run_group(struct disk_session *session, const struct worker_group *group,
                                   bool writes, const struct window_plan *plan,
                                   struct measurement *measurement);

// Adds what the disk kernel's workers reported: the two sides of a mixed load, and its syncs.
void disk_read_reports(const struct worker_pool *pool, struct measurement *measurement);

// Runs a load. The measurement is the caller's, undiagnosed. NULL if the session stopped before
// anything was measured; `incomplete` if it stopped later.
struct measurement *disk_run(struct disk_session *session, const struct disk_load *load,
                             const struct window_plan *plan);
