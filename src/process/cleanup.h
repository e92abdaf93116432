// The clean-up process: removes what a run made when asked to, or when ioceil dies, even by
// SIGKILL. It sees memory as it stood at the start, so keep whatever it must learn later in
// child_shared_memory. It holds none of the parent's descriptors.
#pragma once

#include "process/helper.h"

struct cleanup_plan {
    // May be NULL. Runs first, in the clean-up process, so that the thing never exists without it.
    helper_function *make;
    // `abandoned` is true if ioceil died or was interrupted: its workers may still be writing.
    int (*remove)(void *data, bool abandoned, struct error *error);
    void *data;
    size_t data_bytes; // copied back after `make`
    double making_seconds;
};

// All zeros is none.
struct cleanup {
    struct helper process;
};

// After a failure there is nothing to finish.
int cleanup_start(struct cleanup *cleanup, const struct cleanup_plan *plan, struct error *error);

// Has the thing removed, and waits at most `seconds`, which may be INFINITY, or a few after a
// signal. After HELPER_STALLED the process carries on in the background.
enum helper_end cleanup_finish(struct cleanup *cleanup, double seconds, struct error *error);
