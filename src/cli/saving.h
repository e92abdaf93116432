// The final save of -o, --html and --prometheus, which must not hang on a disk that has stalled.
#pragma once

#include "cli/command.h"

struct saving {
    struct output_options files;
    struct output_options streams; // which need our own descriptors, and may wait for a reader
};

// Looks at the paths, so call it before any load.
struct saving saving_plan(const struct output_options *options);
int saving_finish(const struct saving *saving, const struct result *result, struct error *error);
