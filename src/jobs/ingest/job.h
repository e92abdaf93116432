// The ingest ladder: the least time in which a workload can be received and stored.
#pragma once

#include "jobs/ingest/workload.h"
#include "kernels/stage.h"
#include "run/request.h"
#include "run/steps.h"
#include "wire/token.h"

struct ingest_job {
    // Uses seconds (the window of each sampled rung), cpus, workers and engine.
    struct request request;
    struct workload_options workload;
    struct stage_list stages;

    // Either a local directory, which is served over loopback, or servers that have one.
    const char *directory;
    struct text_list peers; // HOST[:PORT]
    const struct token *token;
    uint64_t replicas; // each object goes to this many of the peers; 0 means 1
    unsigned senders;  // clients that store at each peer at once, and so share its room; 0 means 1
};

// Adds a step for each rung, lowest first; the top one gives the total. A rung that breaks off
// leaves a failure finding and ends the list. All of the job but its workload must outlast the
// steps.
int ingest_job_add(struct step_list *steps, const struct ingest_job *job, struct error *error);
