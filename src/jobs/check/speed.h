// The measurements of `check`: those that requirements need, or else a quick look.
#pragma once

#include "jobs/check/job.h"

// Refuses requirements and options that could not be measured anywhere.
int check_speed_vet(const struct check_job *job, struct result *result, struct error *error);

// Adds a plan for each test, or refuses one that this directory cannot take.
int check_speed_plan(const struct check_job *job, const struct checklist *checklist,
                     struct result *result, struct error *error);

// Adds measurements, and has the checklist and its requirements cite them.
int check_speed_measure(const struct check_job *job, struct checklist *checklist,
                        struct result *result, struct error *error);
