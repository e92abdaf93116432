// What a disk probe reads: a small scratch file, or an existing file or device, which is only read.
#pragma once

#include "jobs/contention/job.h"

#define PROBE_BLOCK_BYTES 4096
#define PROBE_FILE_BYTES (2 * MIB)

// All zeros is none.
struct probe_file {
    struct target *target;
    int fd;
    bool direct;
    bool cached;                  // something below answers its reads without the medium
    uint64_t first_block, blocks; // to read. A scratch file's block 0 is for commits.
};

// Free the file whatever this returns. A dry run only checks the path.
int probe_file_make(struct probe_file *file, const char *path, const struct contention_job *job,
                    struct result *result, struct error *error);
void probe_file_free(struct probe_file *file);
