// An ingest's workload, put into real repositories by HTTP, one URL after another.
#pragma once

#include "jobs/ingest/workload.h"
#include "run/request.h"

struct upload_job {
    struct request request; // uses cpus, workers and dry_run
    struct workload_options workload;
    struct text_list urls;
};

// Adds a total for each URL. One that fails leaves a finding, and the others are still measured.
int upload_job_run(const struct upload_job *job, struct result *result, struct error *error);
