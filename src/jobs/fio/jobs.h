// Jobs written for fio, as read from its job files and its command line.
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "kernels/disk.h"
#include "model/test.h"

// A size, or a share of the file's.
struct fio_amount {
    uint64_t bytes;
    double share;
};

enum fio_engine {
    FIO_SYNC,
    FIO_LIBAIO,
    FIO_IO_URING,
};

// One section, with the global options above it. Its texts belong to the list of jobs.
struct fio_job {
    const char *name;
    const char *where; // "job.fio, line 12"
    const char *directory, *filename, *cpus;
    const char *size_where;

    bool random, reads, writes;
    uint64_t read_percent; // of a job that does both
    uint64_t block_bytes[DISK_SIDES], depth, clones;
    enum fio_engine engine;
    bool direct, polled, sqpoll;

    struct fio_amount size, offset, offset_increment, io_size;
    uint64_t file_bytes, max_ops, loops;
    double seconds, ramp_seconds, delay_seconds;
    bool time_based;
    uint64_t byte_caps[DISK_SIDES], op_caps[DISK_SIDES]; // a second, for each clone

    uint64_t fsync_every, fdatasync_every;
    int write_flags; // RWF_SYNC or RWF_DSYNC
    bool end_fsync, overwrite, no_fallocate, no_random_map, keeps_cache, create_only;
    bool stonewall, new_group;
    uint64_t kb_base;

    const char *options; // all of the above as lines of a job file
};

// An option that was accepted, and that ioceil does not follow.
struct fio_override {
    const char *option, *where, *instead;
};

// All zeros is empty.
struct fio_jobs {
    struct fio_job *items;
    size_t count;
    bool read_only;
    LIST(struct fio_override) overrides;
    struct text_list sources; // the job files, and those that they include
    struct text_list texts;
};

// Reads the words of a fio command line, and the job files among them. Free the jobs in any case.
int fio_jobs_read(struct fio_jobs *jobs, const char *const *words, size_t count,
                  struct error *error);
// The same for the text of one job file.
int fio_jobs_read_text(struct fio_jobs *jobs, const char *file, const char *text,
                       struct error *error);
void fio_jobs_free(struct fio_jobs *jobs);

// One job file that needs no other file and no environment, for the caller to free; or NULL.
char *fio_jobs_as_text(const struct fio_jobs *jobs, struct error *error);

// The job's `filename`, which it must have, with its directory. For the caller to free.
char *fio_file_name(const struct fio_job *job);

// Takes a string from the heap, and keeps it as long as the jobs.
const char *fio_jobs_keep(struct fio_jobs *jobs, char *text);

static inline uint64_t fio_block_bytes(const struct fio_job *job)
{
    return job->block_bytes[job->reads ? DISK_READS : DISK_WRITES];
}

// The writes between syncs of either kind; 0 for none.
static inline uint64_t fio_sync_every(const struct fio_job *job)
{
    return job->fsync_every + job->fdatasync_every;
}

// The test that a job amounts to, which is also what its output from fio is imported as.
enum test fio_test(const struct fio_job *job);
