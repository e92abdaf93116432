// The fio command: a step for each job, which lays out its files, and one for each group of jobs
// that run at once.
#pragma once

#include "jobs/disk/steps.h"
#include "jobs/fio/jobs.h"

// Where each job works. A file that fio would create or write to becomes a nameless scratch file in
// the same directory; an existing file is only ever read.
struct fio_file {
    const char *name;      // the job's `filename` with its directory; NULL for a clone's own file
    const char *path;      // what is opened: the name, or for scratch its directory
    const char *directory; // of the name, or of what it links to
    bool scratch, device;
    bool mounted;         // by itself, so that its directory may be on another disk
    bool laid_out;        // fio would find it written, so a writer overwrites
    uint64_t found_bytes; // of what has that name now; 0 if nothing does
    uint64_t bytes;       // that the jobs reach
    size_t first_job, last_job;
    struct disk_target *target;
};

struct fio_clone {
    struct fio_file *file;
    uint64_t offset, blocks;
    uint64_t ops; // 0 for a job that ends by time alone
};

struct fio_load {
    const struct fio_job *job;
    size_t group; // jobs of one group run at once
    LIST(struct fio_clone) clones;
};

// All zeros is empty.
struct fio_layout {
    LIST(struct fio_load) loads;
    LIST(struct fio_file *) files;
};

struct fio_consent {
    const char *const *devices; // from --destroy-data
    size_t count;
};

// The jobs must outlast the steps.
int fio_job_add(struct step_list *steps, struct fio_jobs *jobs, const struct fio_consent *consent,
                struct error *error);

// Adds a target for each file, and refuses what is unsafe or does not fit. Nothing is written.
int fio_layout_make(struct fio_layout *layout, struct fio_jobs *jobs,
                    const struct fio_consent *consent, struct step_list *steps,
                    struct error *error);
void fio_layout_free(struct fio_layout *layout);

// A named file is the same for every clone, and the clones' own files are all alike.
static inline struct fio_file *fio_first_file(const struct fio_load *load)
{
    return load->clones.items[0].file;
}

static inline struct disk_session *fio_session(const struct fio_load *load)
{
    return &fio_first_file(load)->target->session;
}

static inline bool fio_has_io_uring(const struct fio_load *load)
{
    return fio_session(load)->mode.engine == ENGINE_IO_URING;
}
