// Child processes that may get stuck in the kernel, and must never hold their parent up.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// The child ends when this returns. `channel` is -1 if the parent asked for none.
typedef void child_main(void *context, int channel);

// The child dies with its parent, leaves Ctrl-C to it, and has /dev/null for its standard streams,
// so that a pipe from ioceil closes even if the child cannot die. If `channel` is not NULL, it gets
// the parent's end of a stream socket to the child. Returns the pid, or -1.
pid_t child_start(child_main *run, void *context, int *channel, struct error *error);

// In a child that lives long, and must not keep the parent's sockets or scratch files open.
void child_close_all_but(int kept);

// Waits at most `seconds` for the child to end by itself; true if it did and has been reaped.
bool child_wait(pid_t pid, double seconds);
// The same, with what waitpid says of it. *status is left alone if it had been reaped before.
bool child_wait_status(pid_t pid, double seconds, int *status);

// Kills the child and reaps it, unless it is stuck.
void child_end(pid_t pid);

// Zeroed memory that children started later share with this process, or NULL. Free it with munmap.
void *child_shared_memory(size_t bytes, struct error *error);
