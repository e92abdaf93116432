// An ingest's workload, put into a real repository by HTTP.
#pragma once

#include "jobs/ingest/job.h"
#include "run/steps.h"

// What is kept on a server at a time, unless --objects asks for more.
#define UPLOAD_USUAL_BYTES (512 * MIB)

// Adds a step that gives a total for each number of workers. One that fails leaves a finding, and
// the list goes on. All the arguments must outlast the steps.
int upload_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, const char *url, struct error *error);
