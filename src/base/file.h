// Whole files, in and out.
#pragma once

#include "base/error.h"

#include <stddef.h>

// Reads to the end and adds a NUL. NULL with errno set on failure: EFBIG beyond `limit` bytes.
char *file_read_descriptor(int fd, size_t limit, size_t *length);

// The same for a path that the user gave; "-" is standard input.
char *file_read(const char *path, size_t limit, size_t *length, struct error *error);

// Writes everything, or returns -1 with errno set.
int file_write_all(int fd, const void *data, size_t length);

// A pipe, a device, or a descriptor such as /dev/stdout or /dev/fd/3, whatever is behind it.
bool file_is_stream(const char *path);

// Refuses a path that file_save could not use, so that a long run is not wasted.
int file_check_saveable(const char *path, struct error *error);
// Whether saving to one would replace the other, however they are spelt.
bool file_saves_collide(const char *path, const char *other);

// A stream is written to. A file is replaced at a stroke and keeps its owner and permissions. Where
// a new file could not stand in for the old one, that is overwritten, once there is room.
int file_save(const char *path, const void *data, size_t length, struct error *error);

// The same without a sync, for a file that is soon rewritten: a flush is felt by all on the disk.
int file_refresh(const char *path, const void *data, size_t length, struct error *error);
