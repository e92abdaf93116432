// A ring of provided buffers for multishot receives, in which every entry is the same memory. The
// kernel copies as it would for any program, and giving a buffer back is only a step of the tail.
#pragma once

#include <liburing.h>
#include <stdbool.h>
#include <sys/mman.h>

#define BUFFER_RING_GROUP 0
#define BUFFER_RING_MAX_ENTRIES 32768U

// All zeros is closed.
struct buffer_ring {
    struct io_uring_buf_ring *ring;
    size_t bytes;
};

// False before Linux 5.19.
static inline bool buffer_ring_open(struct buffer_ring *buffer_ring, struct io_uring *uring,
                                    void *buffer, unsigned length, unsigned min_entries)
{
    unsigned entries = 1;
    while (entries < min_entries && entries < BUFFER_RING_MAX_ENTRIES)
        entries *= 2;
    const size_t bytes = entries * sizeof(struct io_uring_buf);
    void *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (ring == MAP_FAILED)
        return false;
    *buffer_ring = (struct buffer_ring){ring, bytes};
    for (unsigned i = 0; i < entries; i++)
        io_uring_buf_ring_add(buffer_ring->ring, buffer, length, 0, (int)entries - 1, (int)i);
    io_uring_buf_ring_advance(buffer_ring->ring, (int)entries);
    struct io_uring_buf_reg request = {
        .ring_addr = (uintptr_t)ring, .ring_entries = entries, .bgid = BUFFER_RING_GROUP};
    return io_uring_register_buf_ring(uring, &request, 0) == 0;
}

// After the io_uring is closed.
static inline void buffer_ring_close(struct buffer_ring *buffer_ring)
{
    if (buffer_ring->ring)
        munmap(buffer_ring->ring, buffer_ring->bytes);
}
