// The options of `ingest`, for what runs it on several hosts.
#pragma once

#include "cli/command.h"
#include "jobs/ingest/job.h"

struct ingest_options {
    struct request request;
    uint64_t objects, replicas, pid;
    struct whole_list object_sizes, workers;
    bool reads_back;
    const char *sizes_from, *sample, *compressibility, *token_file;
    struct choice_list stages;
    enum object_layout layout;
    struct repeated peers, urls;
};

// Checks the options that describe the workload, and fills all of the job but where it goes.
int ingest_options_read(const struct ingest_options *given, struct ingest_job *job,
                        struct error *error);
