// What runs that were killed with their clean-up process, as in a container, left in a directory.
#pragma once

#include "model/result.h"

// Removes what is provably ioceil's and dead, unless it is a dry run, and tells of that and of the
// rest in `leftovers` findings. Call it before the directory's free space is read. It accepts any
// path, and looks at each only once.
void leftovers_sweep(const char *directory, bool dry_run, struct result *result);
