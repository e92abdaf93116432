// An ingest: a workload, and either the floor for storing it or what real repositories make of it.
#pragma once

#include "jobs/ingest/workload.h"
#include "kernels/stage.h"
#include "run/request.h"
#include "run/steps.h"
#include "wire/token.h"

struct ingest_job {
    // Uses seconds (the window of each sampled rung), cpus, engine and dry_run.
    struct request request;
    struct workload_options workload;
    struct whole_list object_sizes, workers; // each is measured with each; empty takes the default
    struct stage_list stages;
    bool reads_back;

    // A local directory, which is served over loopback; or servers that have one; or repositories.
    const char *directory;
    struct text_list peers; // HOST[:PORT]
    struct text_list urls;
    uint64_t pid; // of the one URL's server. The floor is then on its mount, or in `directory`.
    const struct token *token;
    uint64_t replicas; // each object goes to this many of the peers; 0 means 1
    unsigned senders;  // clients that store at each peer at once, and so share its room; 0 means 1
};

// A run that breaks off leaves a failure finding and an incomplete result, and still returns 0.
int ingest_job_run(const struct ingest_job *job, struct result *result, struct error *error);

// Its parts, beside those in url/upload.h. The job and the workload must outlast the steps.

// The ladder: the least time in which the workload can be received and stored. Adds a step for each
// rung, lowest first; the top one gives the total. A rung that breaks off leaves a failure finding
// and ends the list. `workers` may be 0 for the usual number.
int ladder_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, uint64_t workers, struct error *error);

// For a job with one URL and a pid: loads the repository while its server is watched, measures the
// floor where the server stores, and explains the gap.
int watched_ingest_add(struct step_list *steps, const struct ingest_job *job,
                       const struct workload *workload, struct error *error);
