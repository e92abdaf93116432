// What --dry-run says about a disk test.
#pragma once

#include "jobs/disk/measure.h"
#include "model/plan.h"

void disk_plan_fill(const struct disk_session *session, const struct disk_load *load,
                    const struct disk_options *options, struct plan *plan);

// `seconds` is the longest that the test would take, with all its runs.
void disk_plan_add(const struct disk_session *session, const struct disk_load *load,
                   const struct disk_options *options, double seconds);
