// Explains the runs in a result, measuring first what the explanation lacks.
#pragma once

#include "diagnose/explain/what_if.h"
#include "model/result.h"
#include "wire/token.h"

struct explain_job {
    bool measure;
    bool watched;     // the last recording was made just now, on this machine
    const char *data; // a directory to measure, in place of those that it was seen to use
    const char *peer;
    const struct token *token;
    const struct what_if_list *changes; // to predict; may be NULL
};

// Makes sure that what is to be measured can be, before any long watch.
int explain_job_check(const struct explain_job *job, struct error *error);

// Adds verdicts whatever it returns. A ceiling that could not be measured becomes a finding.
int explain_job_run(const struct explain_job *job, struct result *result, struct error *error);
