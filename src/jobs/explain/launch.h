// Starts the command that is to be watched, as a shell would.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <sys/types.h>

// The child's pid, or -1 if it could not be run. With `divert_output` its standard output goes to
// standard error.
pid_t launch_command(const char *const *words, size_t count, bool divert_output,
                     struct error *error);
