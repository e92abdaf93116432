// The whole question in one run: loads a repository while its server is watched, measures the floor
// where the server stores, and explains the gap.
#pragma once

#include "jobs/ingest/job.h"
#include "run/steps.h"

// The job has one URL and a pid. It and the workload must outlast the steps.
int watched_ingest_add(struct step_list *steps, const struct ingest_job *job,
                       const struct workload *workload, struct error *error);
