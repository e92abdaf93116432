/* The caches in front of the channel. The caller holds the channel's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t file, offset, bytes;
};

/* Whether every page was touched within the last `size` bytes that the cache took in. */
bool read_cache_holds(struct range range, double size);

/* With `hits_age`, a page that is there already pushes the others out too. */
void read_cache_touch(struct range range, double size, bool hits_age);

/* Queues a write that the medium finishes at `done`. Returns when the backlog is down to `size`. */
double write_cache_admit(uint64_t bytes, double done, double size);
void write_cache_empty(void);
