// An io_uring set up for one pinned thread, with the best flags that this kernel accepts.
#pragma once

#include "kernels/kernel.h"

#include <liburing.h>

struct ring_options {
    unsigned entries;
    unsigned completion_entries; // 0 for twice `entries`
    bool polled;                 // IOPOLL
    bool sqpoll;
    int sqpoll_cpu;
};

// All zeros is closed.
struct ring {
    struct io_uring uring;
    bool open;
};

// 0 if this process may use io_uring, or the errno that says why not.
int ring_probe(void);

// Call from the worker's own thread. Also pins the ring's io-wq threads to the worker's CPU.
int ring_open(struct ring *ring, const struct ring_options *options, struct worker *worker);

// Registers the worker's buffer as buffer 0, or notes the shortfall and returns false.
bool ring_register_buffer(struct ring *ring, struct worker *worker);

// Submits what is queued and waits for `completions`, or until `timeout_ns` has passed (0 for no
// limit). Returns 0 or a negative errno; an interruption or a timeout is 0.
int ring_submit_and_wait(struct ring *ring, unsigned completions, uint64_t timeout_ns);

void ring_close(struct ring *ring);
