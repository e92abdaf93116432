// The kernel counts a process's I/O over all disks together. Its open files say which it may be.
#pragma once

#include "base/alloc.h"

#include <sys/stat.h>
#include <sys/types.h>

// The device that holds a file, or that the file is.
dev_t device_of_file(const struct statx *file);

// Remembers what device numbers stand for.
struct place_cache;

struct place_cache *place_cache_new(void);
void place_cache_free(struct place_cache *cache);

// Appends where the process has files, directories or block devices open: disks by their kernel
// names, and mounts with no disk by their paths. Asks no file system, so a dead one cannot hang it.
// False if some could not be placed.
bool open_files_places(struct place_cache *cache, pid_t pid, struct text_list *places);
