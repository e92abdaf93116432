// Scratch files. They have no name, so even SIGKILL leaves nothing behind.
#pragma once

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

// The types that statfs gives. The kernel's headers have them only since 5.17.
#define FUSE_MAGIC 0x65735546
#define SMB1_MAGIC 0xFF534D42
#define SMB2_MAGIC 0xFE534D42

// These block if the disk does; call them from a helper call, or before any load.

// An empty file in the directory, open for reading and writing, or -1. If it is meant for `direct`
// I/O, still switch the descriptor to that. errno is SCRATCH_NEEDS_NAME where a file without a name
// does not work, as on gocryptfs.
int scratch_open(const char *directory, bool direct, struct error *error);
#define SCRATCH_NEEDS_NAME ENOLINK

// For such mounts: the file keeps its name, so the directory must be a workdir.
int scratch_open_named(const char *workdir, struct error *error);

// O_DIRECT where that works only from the open on, as on SMB; otherwise 0.
int early_direct_flag(const char *path);

// Reserves `bytes` for the file, emptied first if `afresh`, where the file system can and while it
// has more than `floor_bytes` free.
int scratch_reserve(int fd, bool afresh, uint64_t bytes, double floor_bytes, struct error *error);
