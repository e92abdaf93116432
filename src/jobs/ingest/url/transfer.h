// Threads that put objects into a repository, or read them back. An object counts only once it is
// accepted, or has come back right. This kernel is not among the others because libcurl allocates
// as it goes.
#pragma once

#include "jobs/ingest/url/site.h"
#include "kernels/kernel.h"

// In memory that the workers share with their parent.
struct http_transfer {
    struct site *site;
    const struct content *content;
    struct object_queue *queue;
    bool reads;
    unsigned connections; // of all the workers together, each with one object in flight

    _Atomic unsigned errors_in_a_row, refusals_in_a_row;
    _Atomic bool halted; // the server is full or failing, and is sent no more
};

struct transfer_report {
    uint64_t failures, corrupt_objects, throttled_requests, retries;
    struct http_reply failure; // the one that halted the run, or else the first
    bool halted;
    struct histogram first_byte;
};

extern const struct kernel transfer_kernel;
