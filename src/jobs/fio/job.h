// The fio command: a step for each job, which lays out its files, and one for each group of jobs
// that run at once.
#pragma once

#include "jobs/fio/layout.h"

// The jobs must outlast the steps.
int fio_job_add(struct step_list *steps, struct fio_jobs *jobs, const struct fio_consent *consent,
                struct error *error);
