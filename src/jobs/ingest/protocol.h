// The messages of an ingest session, and what a server makes of them. docs/protocol.md gives their
// order.
#pragma once

#include "kernels/object_receive.h"
#include "run/budget.h"
#include "run/request.h"
#include "run/window.h"

#define INGEST_SERVICE "ingest"
// From this revision of the messages, a server knows `layout`, `keeps` and `reads`.
#define INGEST_REVISION 2
#define INGEST_MAX_WORKERS 256
#define INGEST_MAX_SIZES 4096
#define INGEST_MAX_SAMPLE_BYTES (UINT64_C(4) << 30)
#define INGEST_DRAIN_SECONDS 10.0 // from "stop" to "done"
#define INGEST_REMOVAL_SECONDS 600.0

// At most half of what is free.
struct ingest_offer {
    double room_bytes, usual_bytes, room_objects, most_seconds;
    uint64_t revision;
};

struct ingest_request {
    uint64_t workers, largest_bytes;
    char *engine, *layout;
    bool stores, commits, shared, keeps, reads, has_small_objects;
    struct text_list stages;

    // For the disk alone, where the server makes the objects up and times itself.
    struct number_list sizes;
    double warm_up_seconds, seconds, most_bytes;
};

extern const struct schema ingest_offer_schema, ingest_request_schema;

// Refuses a directory that cannot be written to. Writes nothing, and cannot hang.
int ingest_offer_make(const char *directory, struct ingest_offer *offer, struct error *error);
// The same, for a server, which keeps the room to claim from.
int ingest_offer_room(const char *directory, struct ingest_offer *offer, struct room *room,
                      struct error *error);

// A client's request, checked and turned into the receivers' parameters.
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

// window_run, for runs that may use up their objects at any moment.
struct window_outcome ingest_window_run(struct worker_pool *pool, const struct window_plan *plan,
                                        struct measurement *measurement);
