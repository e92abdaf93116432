// One pass of a workload through a repository. It goes in batches that fit the room there, and the
// clock stops while each is deleted.
#pragma once

#include "base/cpu_list.h"
#include "jobs/ingest/url/site.h"
#include "jobs/ingest/workload.h"
#include "kernels/kernel.h"

struct pass {
    struct site *site;
    const char *url;
    const struct workload *workload;
    const struct cpu_list *cpus;
    double room_bytes;
    bool reads_back;
    unsigned workers;
    bool is_last; // its last batch is left for site_remove
};

// Adds a total for the uploads, and one for reading back. Returns 1 if the site is fit for another
// pass, and 0 if it is not, for a reason that is now a finding.
int pass_run(const struct pass *pass, struct result *result, struct error *error);

void pass_note_failure(struct result *result, const char *url, const char *advice,
                       const char *message);

// The kernel of a pass: threads that put objects into the repository, or read them back. An object
// counts only once it is accepted, or has come back right. It is not among the other kernels
// because libcurl allocates as it goes.
extern const struct kernel transfer_kernel;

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
