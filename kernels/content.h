// What objects are made of: random bytes, or a pattern that gzip can shrink.
#pragma once

#include "kernels/payload.h"

#include <stdbool.h>

// A shorter pattern would repeat inside gzip's window, and compress far better than it should.
#define CONTENT_MIN_BYTES ((size_t)64 << 10)
#define CONTENT_MAX_COMPRESSIBLE 0.95

// All zeros is random data. free(pattern) releases any other.
struct content {
    char *pattern;
    size_t bytes;
};

// A pattern from which gzip removes about that share. It is the same on every run.
struct content content_compressible(double share);

// The share that gzip really removes.
double content_compressibility(const struct content *content);

// The contents of one object. Any part can be made at any time, to send it again or to check it.
struct object_content {
    const struct content *content;
    uint64_t key;
};

// With a new `seed` for each run, no 4 KiB of any object is like another, so that nothing below can
// deduplicate a pattern's repeats.
static inline struct object_content content_of_object(const struct content *content, uint64_t seed,
                                                      uint64_t number)
{
    seed += number;
    return (struct object_content){content, random_next(&seed)};
}

void content_fill(struct object_content object, uint64_t offset, char *buffer, size_t bytes);
bool content_matches(struct object_content object, uint64_t offset, const char *data, size_t bytes);
