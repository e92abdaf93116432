// One pass of a workload through a repository. It goes in batches that fit the room there, and the
// clock stops while each is deleted.
#pragma once

#include "base/cpu_list.h"
#include "jobs/ingest/url/site.h"
#include "jobs/ingest/workload.h"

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
