// The far end of an ingest: receives objects, passes them through the stages, and stores them. On
// io_uring the next bytes arrive while earlier ones are being written. A worker runs until its
// connection ends, so shutdown() is the way to stop it.
#pragma once

#include "kernels/object_store.h"
#include "kernels/stage.h"

// What the objects of one run may still take up. Whatever a client sends, it gets no more.
struct object_budget {
    _Atomic int64_t bytes, objects;
};

struct object_receive {
    const int *sockets;         // one for each worker; NULL takes objects from `queue` instead
    struct object_queue *queue; // for the disk alone
    bool stores;                // false for the network alone
    struct store_settings store;
    struct object_budget *budget;
    _Atomic unsigned *finished; // workers with nothing more to write; starts at 0
    struct stage_list stages;
    bool io_uring;
    bool numbered; // the client says what each object's number is
};

size_t object_receive_buffer_bytes(const struct object_receive *plan);

// Its report is a struct store_report.
extern const struct kernel object_receive_kernel;
