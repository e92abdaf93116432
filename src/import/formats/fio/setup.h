// The options that a transcript shows before fio's output: in its command, or in a job file.
#pragma once

#include "import/formats/fio/group.h"

#define MAX_FIO_JOBS 64
#define LONGEST_FIO_JOB_NAME 63

struct fio_shown_job {
    char name[LONGEST_FIO_JOB_NAME + 1];
    struct fio_options options;
};

// All zeros is nothing seen.
struct fio_setup {
    struct fio_options global;
    char section[LONGEST_FIO_JOB_NAME + 1]; // the job that options now go to, or ""
    bool has_command;
    size_t job_count;
    struct fio_shown_job jobs[MAX_FIO_JOBS];
};

void fio_setup_forget(struct fio_setup *setup);
void fio_setup_read_command(struct fio_setup *setup, const struct shell_step *step);
// Any line; those of a job file count.
void fio_setup_read_line(struct fio_setup *setup, const char *line);

// Those of the named job, or of the only one, or else the global ones. The name may be NULL.
const struct fio_options *fio_setup_options(const struct fio_setup *setup, const char *name);

// Whether a job of this name was seen.
bool fio_setup_names(const struct fio_setup *setup, const char *name);
// Whether these options can have made a group that was read before them.
bool fio_setup_fits(const struct fio_setup *setup, const struct fio_group *group);
void fio_setup_apply(const struct fio_setup *setup, struct fio_group *group);
