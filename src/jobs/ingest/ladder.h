// The ingest ladder: the least time in which a workload can be received and stored.
#pragma once

#include "jobs/ingest/job.h"
#include "run/steps.h"

// Adds a step for each rung, lowest first; the top one gives the total. A rung that breaks off
// leaves a failure finding and ends the list. The job and the workload must outlast the steps.
// `workers` may be 0 for the usual number.
int ladder_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, uint64_t workers, struct error *error);
