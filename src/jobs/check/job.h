// `ioceil check`: tries each directory, measures it, and judges it.
#pragma once

#include "model/checklist.h"
#include "run/request.h"
#include "wire/token.h"

struct check_job {
    struct request request;
    const char *const *directories;
    size_t directory_count;
    bool expect_mount;
    double tolerance;
    struct requirement_list requirements;
    struct profile_list profiles;
    const char *peer; // for requirements on the network
    const struct token *token;
};

// Adds a checklist for each directory. Anything that is refused is refused before the first write.
int check_job_run(const struct check_job *job, struct result *result, struct error *error);
