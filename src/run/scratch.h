// Scratch files. They have no name, so even SIGKILL leaves nothing behind.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

// These block if the disk does; call them from a helper call, or before any load.

// An empty file in the directory, open for reading and writing, or -1. If it is meant for `direct`
// I/O, still switch the descriptor to that.
int scratch_open(const char *directory, bool direct, struct error *error);

// O_DIRECT where that works only from the open on, as on SMB; otherwise 0.
int early_direct_flag(const char *path);

// Reserves `bytes` for the file, emptied first if `afresh`, where the file system can and while it
// has more than `floor_bytes` free.
int scratch_reserve(int fd, bool afresh, uint64_t bytes, double floor_bytes, struct error *error);
