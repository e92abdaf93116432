// fio's options: those that are honoured, those that are overridden, and the refusal of the rest.
#pragma once

#include "jobs/fio/jobs.h"

struct fio_setting {
    const char *name;
    const char *value; // NULL if it has none
    const char *where;
};

// fio's defaults.
struct fio_job fio_job_new(void);

// Whether `--name VALUE` is one option, as against a flag and a job file.
bool fio_option_needs_value(const char *name);

int fio_option_apply(struct fio_jobs *jobs, struct fio_job *job, const struct fio_setting *setting,
                     struct error *error);

// Refuses a whole job whose options cannot be followed together, and settles what they imply.
int fio_job_settle(struct fio_jobs *jobs, struct fio_job *job, struct error *error);

// Lists an option as overridden, once however many jobs have it.
void fio_override(struct fio_jobs *jobs, const char *option, const char *where,
                  const char *instead);

// Puts the job and a place before the error, and returns -1.
int fio_blame(const struct fio_job *job, const char *where, struct error *error);

// Numbers as fio's HOWTO defines them: suffixes, hexadecimal, keywords and arithmetic.

// With a `kb_base` of 1024, k is 1024 and ki is 1000. With 1000 it is the other way round.
int fio_read_number(const char *text, uint64_t kb_base, uint64_t *number, struct error *error);

// Without a unit it is seconds, but microseconds within parentheses.
int fio_read_time(const char *text, double *seconds, struct error *error);
