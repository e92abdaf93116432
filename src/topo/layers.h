// The layers of a mount: which count its bytes, which its flushes, and where a limit can sit.
#pragma once

#include "model/storage.h"

// Adds a block device that holds the mount's files, with all that is below it.
void layers_add(struct mount *mount, const char *device);

// Call it once the last device is added.
void layers_finish(struct mount *mount);
