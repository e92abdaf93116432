// A directory of named scratch files, as it lies on the disk: how it shows that it is ioceil's,
// whether its run is alive, and how it is removed. All of these block if the disk does.
#pragma once

#include "model/storage.h"

#define SCRATCH_PREFIX ".ioceil-"
#define SCRATCH_MARK ".owner"

// Marks a new directory as this process's, for as long as the process lives. Returns a descriptor
// to close before the removal, or -1.
int scratch_directory_mark(const char *path, const struct mount *mount);

enum ownership {
    OWNER_UNKNOWN, // it bears no mark, or its run is on a host that cannot be asked
    OWNER_ALIVE,
    OWNER_DEAD,
};

enum ownership scratch_directory_owner(const char *path, const struct mount *mount);

// Follows no link and enters no mount. The mark goes last, so that a later run can finish the job.
// Returns whether the directory is gone, and adds the space that its files took to *bytes.
bool scratch_directory_remove(const char *path, double *bytes);
