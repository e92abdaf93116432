// Tries things on a mount and records what happened. A trial may block on a dead disk, and leaves
// its descriptors to the end of its process, so run it as a helper call. It returns -1 only when
// plain I/O fails, and then leaves errno set.
#pragma once

#include "base/error.h"
#include "model/storage.h"
#include "model/trial.h"

#define TRIAL_BUFFER_BYTES ((size_t)256 << 10)

struct trial_site {
    const char *directory; // trial_operations leaves files in it
    const struct mount *mount;
    int fd;            // an empty scratch file
    char *buffer;      // TRIAL_BUFFER_BYTES, aligned to a page
    double room_bytes; // the most that the scratch file may take
    double seconds;    // about how long one trial may go on
};

typedef int mount_trial(const struct trial_site *site, struct mount_trials *trials,
                        struct error *error);

// In this order: the others size themselves by the speed that the read-back found.
mount_trial trial_readback, trial_direct, trial_sync, trial_compression, trial_operations;

// Needs only the directory, and writes nothing. Refuses one that is missing.
int trial_space(const char *directory, struct space_trial *space, struct error *error);

// Says that the operation failed with errno, which it keeps, and returns -1.
int trial_fail(struct error *error, const char *operation);
