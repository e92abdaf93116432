// The one way to read figures from a file: a saved result, or anything that can be imported.
#pragma once

#include "model/result.h"

#define LOAD_LARGEST_BYTES ((size_t)256 << 20)

struct load_options {
    uint64_t transfer_bytes; // the size of a transfer that `time` measured, or 0
};

// Reads `path`, or standard input for "-". A saved result comes back as it was saved, and anything
// else as a result of the command "import". `options` may be NULL. On failure this returns NULL,
// and the message names the file.
struct result *load_result(const char *path, const struct load_options *options,
                           struct error *error);

// The same for bytes in memory, which messages and sources call `name`.
struct result *load_bytes(const char *name, const void *data, size_t length,
                          const struct load_options *options, struct error *error);

// Adds every file to `into`, or none of them. A BenchTool durations.log joins the run that it
// belongs to.
int load_all(struct result *into, const char *const *paths, size_t count,
             const struct load_options *options, struct error *error);
