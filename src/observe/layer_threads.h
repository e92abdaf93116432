// The kernel threads that work for a mount's layers: dm-crypt's and md's. They run on any core, so
// a worker's own core does not show them.
#pragma once

#include "model/storage.h"

#include <sys/types.h>

struct layer_thread {
    pid_t pid;
    double wanted_seconds;
};

struct layer_threads {
    struct text_list patterns; // for their names; empty if no layer has threads
    LIST(struct layer_thread) earlier;
};

// Seconds for which they ran or waited to run.
struct layer_load {
    char *busiest; // its name, for the caller to free; NULL if there is none
    double busiest_seconds, seconds;
};

struct layer_threads layer_threads_start(const struct mount *mount);
struct layer_load layer_threads_finish(struct layer_threads *threads);
