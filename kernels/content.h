// What objects are made of: random bytes, or a pattern that gzip can shrink.
#pragma once

#include "kernels/payload.h"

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

// One worker's endless supply.
struct content_stream {
    const struct content *content;
    struct payload payload;
    uint64_t stamp;
    size_t at;
};

void content_stream_start(struct content_stream *stream, const struct content *content);

// No 4 KiB is like another, so that nothing below can deduplicate a pattern's repeats.
void content_stream_fill(struct content_stream *stream, char *buffer, size_t bytes);
