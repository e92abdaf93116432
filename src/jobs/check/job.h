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

// Its trials, which run where they cannot hang it.

// Finds the checklist's mount and its room. Returns -1 for a directory that cannot be used.
int check_trials_locate(struct checklist *checklist, struct result *result, struct error *error);

// About how long check_trials_run takes, when each trial is given `seconds`.
double check_trials_seconds(double seconds);

// In both, an I/O error or a stall adds a finding and marks the checklist unfinished.
void check_trials_run(struct checklist *checklist, double seconds, struct result *result);

// Its measurements: those that requirements need, or else a quick look.

// Refuses requirements and options that could not be measured anywhere.
int check_speed_vet(const struct check_job *job, struct result *result, struct error *error);

// Adds a plan for each test, or refuses one that this directory cannot take.
int check_speed_plan(const struct check_job *job, const struct checklist *checklist,
                     struct result *result, struct error *error);

// Adds measurements, and has the checklist and its requirements cite them.
int check_speed_measure(const struct check_job *job, struct checklist *checklist,
                        struct result *result, struct error *error);
