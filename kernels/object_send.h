// The client of an ingest. It counts only what the receivers say that they have dealt with, and an
// object's latency runs from its first byte to its last acknowledgement.
#pragma once

#include "kernels/content.h"
#include "kernels/kernel.h"
#include "kernels/object.h"

#define OBJECT_MAX_PEERS 64
#define OBJECT_PHASE_CHECK_MS 20
#define OBJECT_SEND_PIECE_BYTES ((size_t)256 << 10)
#define OBJECT_SEND_BUFFER_BYTES (OBJECT_SEND_PIECE_BYTES + OBJECT_BLOCK_BYTES)

// Object N goes to `replicas` peers in a row, from peer N modulo their count.
struct object_send {
    struct object_queue *queue;
    const struct content *content;
    uint64_t seed;      // of the contents
    const int *sockets; // non-blocking; worker W reaches peer P by sockets[P * workers + W]
    unsigned peers, replicas;
    bool numbered; // the objects are to be read back
};

extern const struct kernel object_send_kernel;

// Takes objects from the queue until there are no more, the run drains, or `move` returns -1.
typedef int object_mover(struct worker *worker, uint64_t number, uint64_t bytes);
int object_move_each(struct worker *worker, object_mover *move);

// Fails the worker with that errno, and is worth -1.
int object_connection_lost(struct worker *worker, int number);
