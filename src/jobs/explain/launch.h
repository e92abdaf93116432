// Starts the command that is to be watched, as a shell would, and sees it out.
#pragma once

#include "model/result.h"
#include "observe/process.h"

// The child's pid, or -1 if it could not be run. With `divert_output` its standard output goes to
// standard error.
pid_t launch_command(const char *const *words, size_t count, bool divert_output,
                     struct error *error);

// As a shell would read it, for the caller to free.
char *launch_command_line(const char *const *words, size_t count);

void launch_signal_descendants(pid_t root, int sent);

// Notes those of its processes that are still running after a moment's grace.
void launch_note_survivors(struct result *result, const char *name, const struct pid_list *pids,
                           double grace_seconds);
