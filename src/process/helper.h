// Runs a function that may block on a dead disk in a child process, so that this one cannot hang.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// On the heap.
struct blob {
    void *bytes;
    size_t length;
};

// Returns 0, or -1 with an error.
typedef int helper_function(void *data, struct error *error);

struct helper_call {
    helper_function *run;
    void *data; // copied back, also after a failure, so results in it must hold no new pointers
    size_t data_bytes;
    double seconds; // to wait for the answer
    // Where `run` may leave a descriptor, or a result of any length, for the caller to own. They
    // are emptied beforehand, and may point into `data`.
    int *fd;
    struct blob *blob;
    bool patient; // a signal does not cut the wait short
};

enum helper_end {
    HELPER_DONE,
    HELPER_FAILED,
    HELPER_STALLED, // out of time, or interrupted; the error says which
};

enum helper_end helper_call(const struct helper_call *call, struct error *error);

// The same in two halves, for a caller that has work to do meanwhile.
struct helper {
    pid_t pid;
    int channel;
};

int helper_start(struct helper *helper, const struct helper_call *call, struct error *error);
enum helper_end helper_finish(const struct helper *helper, const struct helper_call *call,
                              struct error *error);

// For a child that is started otherwise: runs the call's function there and sends what came of it.
// Returns as the function did.
int reply_send(const struct helper_call *call, int channel);
// In its parent. Once a signal has been caught, a call that is not patient gets `grace_seconds`.
enum helper_end reply_receive(const struct helper *helper, const struct helper_call *call,
                              double grace_seconds, struct error *error);

// Closes a descriptor whose last close may be slow or hang, as a large unnamed file's is.
// Waits for it at most `seconds`.
void helper_close(int fd, double seconds);
