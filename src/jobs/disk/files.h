// The `files` test: create, read back and delete, each phase a measurement.
#pragma once

#include "jobs/disk/measure.h"

struct measurement *disk_files_measure(struct disk_session *session, const struct disk_load *load,
                                       const struct disk_options *options);
