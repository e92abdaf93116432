// What --dry-run says about a disk test.
#pragma once

#include "jobs/disk/measure.h"
#include "model/plan.h"

void disk_plan_fill(const struct disk_session *session, const struct disk_load *load,
                    const struct disk_options *options, struct plan *plan);
