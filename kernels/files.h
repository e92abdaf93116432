// Small files, as an application stores them, with plain system calls.
#pragma once

#include "kernels/kernel.h"

enum files_phase {
    FILES_CREATE, // create, write, fsync, rename, directory sync
    FILES_READ,   // past the page cache
    FILES_DELETE,
    FILES_PHASE_COUNT,
};

struct files_parameters {
    const char *directory;
    enum files_phase phase;
    size_t file_bytes;
    const uint64_t *counts; // for each worker: the most files to create, or how many there are
};

extern const struct kernel files_kernel;
