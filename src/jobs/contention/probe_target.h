// What a probe works on, and what it does there when its turn comes.
#pragma once

#include "jobs/contention/job.h"
#include "kernels/probe.h"
#include "wire/echo.h"

#define PROBE_BLOCK_BYTES 4096
#define PROBE_FILE_BYTES (2 * MIB)

// A small scratch file, or an existing file or device, which is only read. All zeros is none.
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

struct disk_probe {
    struct probe_parameters schedule;
    const char *name;
    const struct probe_file *file;
};

struct peer_probe {
    struct probe_parameters schedule;
    struct address address;
    const struct token *token;
    struct echo *echo; // NULL while the peer is lost
};

// A worker's parameters are a struct disk_probe, and its buffer holds one block.
enum probe_outcome probe_read(struct worker *worker, uint64_t number, struct error *error);
enum probe_outcome probe_commit(struct worker *worker, uint64_t number, struct error *error);

// A worker's parameters are a struct peer_probe, which only the probes' process may then use.
enum probe_outcome probe_round_trip(struct worker *worker, uint64_t number, struct error *error);
