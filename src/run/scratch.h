// Scratch files. They have no name, so even SIGKILL leaves nothing behind.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

// These block if the disk does; call them from a helper call, or before any load.

// An empty file in the directory, open for reading and writing, or -1.
int scratch_open(const char *directory, struct error *error);

struct scratch_room {
    uint64_t free_bytes, free_files;
    uint64_t cap_bytes; // the most that scratch data takes unless the user says otherwise
};

int scratch_room_of(const char *directory, struct scratch_room *room, struct error *error);

// Empties the file and reserves `bytes` for it, where the file system can.
int scratch_reserve(int fd, uint64_t bytes, struct error *error);
