// What a thread is doing now, in one system call.
#pragma once

#include "observe/system_calls.h"

#include <sys/types.h>

// Keeps the thread's file in /proc open between looks, while there are descriptors to spare.
struct thread_handle {
    pid_t pid, tid;
    int fd;      // -1 until the first look
    bool hidden; // without the right to trace it, only the kernel function can be read
};

struct blocking {
    enum wait_kind kind; // WAIT_CPU if it is runnable; for a stream, as if that were a socket
    char call[32];       // the system call, or else the kernel function
    enum call_argument argument;
    int fd;           // the call's descriptor, or the directory of its path; or -1
    uint64_t address; // of its path or lock
    bool contended;   // it waits for a lock that another holds, and not for a signal
    bool rings;       // it waits for io_uring's completions
};

// False if the thread has gone.
bool thread_blocking(struct thread_handle *handle, struct blocking *blocking);
// The same from the kernel function alone, which says more about a few calls.
struct blocking thread_blocking_function(const struct thread_handle *handle);
void thread_handle_close(struct thread_handle *handle);

// The path that a blocked call was given, made absolute, for the caller to free. If it cannot be
// read, the directory that it starts from.
char *blocking_path(pid_t pid, const struct blocking *blocking);
