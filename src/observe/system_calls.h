// The system calls in which a thread may wait, for the sampler and the tracer alike.
#pragma once

#include "model/waits.h"

// What a call's arguments add to its kind.
enum call_argument {
    ARGUMENT_NONE,
    ARGUMENT_FILE,   // first comes a descriptor that is known to be a file
    ARGUMENT_STREAM, // one that may be a file, pipe, socket or terminal
    ARGUMENT_PATH,   // a path, or a directory's descriptor and then a path
    ARGUMENT_COUNT,  // select: with no descriptors it only sleeps
    ARGUMENT_ARRAY,  // poll: the same, with the count in second place
    ARGUMENT_EPOLL,  // an epoll descriptor
    ARGUMENT_FUTEX,  // the address of a lock
};

struct system_call {
    long number;
    const char *name;
    enum wait_kind kind; // for a stream, as if it were a socket
    enum call_argument argument;
};

// NULL for a call that is not known to wait.
const struct system_call *system_call_find(long number);
