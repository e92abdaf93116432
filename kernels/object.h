// What the two ends of an ingest agree on. A data connection carries one object at a time: its
// size as a 64-bit little-endian word, then its bytes. The receiver answers with words that say
// how many of those bytes it has dealt with, and at last with OBJECT_ACKNOWLEDGED.
//
// An object that is to be read back has its number in a second word. The same two words ask for it,
// and the answer is that many bytes and one word: OBJECT_ACKNOWLEDGED if the file had that length.
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OBJECT_ACKNOWLEDGED UINT64_MAX
#define OBJECT_MAX_BYTES (UINT64_C(1) << 44)
#define OBJECT_BLOCK_BYTES 4096

// The objects of one run, which its workers take in turn. The sizes repeat as often as need be.
struct object_queue {
    const uint64_t *sizes;
    size_t size_count;
    uint64_t objects;
    _Atomic uint64_t next;
};

static inline bool object_queue_take(struct object_queue *queue, uint64_t *number, uint64_t *bytes)
{
    *number = atomic_fetch_add_explicit(&queue->next, 1, memory_order_relaxed);
    *bytes = queue->sizes[*number % queue->size_count];
    return *number < queue->objects;
}

enum object_layout {
    LAYOUT_FLAT, // a file for each object, in one directory
    LAYOUT_OCFL,
};

extern const char *const layout_names[];

// The most inodes that an object takes. In OCFL that is six files and six directories.
static inline uint64_t object_files(enum object_layout layout)
{
    return layout == LAYOUT_OCFL ? 12 : 1;
}

// The space to allow for an object: whole blocks, gzip's worst case, and each inode and name.
static inline uint64_t object_footprint(uint64_t bytes, enum object_layout layout)
{
    const uint64_t blocks = (bytes + OBJECT_BLOCK_BYTES - 1) / OBJECT_BLOCK_BYTES;
    const uint64_t files = object_files(layout);
    return (blocks + files - 1) * OBJECT_BLOCK_BYTES + bytes / 1024 + 512 * files;
}

// A short text returned by value, since a timed loop does not allocate.
struct object_path {
    char text[160];
};

struct object_path object_path(const char *format, ...) PRINTF_LIKE(1);

// Returns -1 and sets errno on failure.
int object_sync_directory(int fd);
