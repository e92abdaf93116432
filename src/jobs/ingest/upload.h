// Workers that put objects into a repository by HTTP. An object counts only once it is accepted.
// This kernel is not among the others because libcurl allocates as it goes.
#pragma once

#include "jobs/ingest/upload_site.h"
#include "kernels/kernel.h"

struct upload {
    struct upload_site *site;
    const struct content *content;
};

struct upload_report {
    uint64_t failures;
    struct http_reply first_failure;
};

extern const struct kernel upload_kernel;
