// Child processes that may get stuck in the kernel, and must never hold their parent up.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Like fork. The child dies with its parent, leaves Ctrl-C to it, and has /dev/null for its
// standard streams, so that a pipe from ioceil closes even if the child cannot die.
pid_t child_fork(void);

// Waits at most `seconds` for the child to end by itself; true if it did and has been reaped.
bool child_wait(pid_t pid, double seconds);
// The same, with what waitpid says of it. *status is left alone if it had been reaped before.
bool child_wait_status(pid_t pid, double seconds, int *status);

// Kills the child and reaps it, unless it is stuck.
void child_end(pid_t pid);
