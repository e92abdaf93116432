// What cores can drive, alone and together, at the parameters of a ceiling.
#pragma once

#include "jobs/disk/measure.h"

// A measurement of scope `core` for each of these CPUs, which must be among the session's.
void disk_cores_alone(struct disk_session *session, const struct disk_load *load,
                      const struct measurement *ceiling, const struct cpu_list *cpus,
                      double seconds);

// Steps of stage `scaling` with 1, 2, 4... workers, and finally one on every CPU.
void disk_cores_together(struct disk_session *session, const struct disk_load *load,
                         const struct measurement *ceiling, double seconds);
