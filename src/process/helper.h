// Runs a function that may block on a dead disk in a child process, so that this one cannot hang.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct helper_call {
    // Returns 0, or -1 with an error. It may leave a descriptor for the parent in *fd.
    int (*run)(void *data, int *fd, struct error *error);
    void *data; // copied back when the helper call returns, so results in it must hold no new
                // pointers
    size_t data_bytes;
    double seconds;
    bool patient; // a signal does not cut it short
};

enum helper_end {
    HELPER_DONE,
    HELPER_FAILED,
    HELPER_STALLED, // out of time, or interrupted; the error says which
};

// `fd` may be NULL.
enum helper_end helper_call(const struct helper_call *call, int *fd, struct error *error);

// Closes a descriptor whose last close may be slow or hang, as a large unnamed file's is.
// Waits for it at most `seconds`.
void helper_close(int fd, double seconds);
