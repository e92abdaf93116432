// A client's request, checked and turned into the receivers' parameters.
#pragma once

#include "jobs/ingest/protocol.h"
#include "kernels/object_receive.h"
#include "run/request.h"

// `plan` points at the other fields, so a task is never copied.
struct ingest_task {
    struct object_receive plan;
    enum engine engine;
    bool reads; // the plan is for object_serve_kernel
    struct object_queue queue;
    struct object_budget budget;
    _Atomic unsigned finished;
    uint64_t sizes[INGEST_MAX_SIZES];
};

// Fills a zeroed task, except for what depends on the machine: the plan's sockets, its directory,
// and whether it uses io_uring and direct I/O. The budget never exceeds the offer.
int ingest_task_read(struct ingest_task *task, const struct ingest_request *request,
                     const struct ingest_offer *offer, struct error *error);
