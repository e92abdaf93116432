// A fresh place in a repository for one run's objects. A clean-up process process deletes all that
// was put there, when asked to or when ioceil dies, even by SIGKILL.
#pragma once

#include "jobs/ingest/http.h"
#include "kernels/object.h"

#include <sys/types.h>

// In memory that the workers and the clean-up process share.
struct upload_site {
    char *stem;      // the base URL and a random name
    bool collection; // objects are STEM/N. For a server without MKCOL they are STEM-N.
    bool digest, tombstones, probe_left, orderly;
    struct object_queue queue; // what has been taken from it may exist

    _Atomic bool clean;
    struct http_reply refusal; // the first that left something behind
    pid_t clean_up;
    int channel;
};

// `base` is from http_base_url. NULL on failure.
struct upload_site *upload_site_new(const char *base, struct error *error);

// Makes the place, and proves with one small object that objects can be put there and deleted.
int upload_site_try(struct upload_site *site, struct error *error);

// The URL of an object, for the caller to free.
char *upload_site_url(const struct upload_site *site, uint64_t number);

// Deletes everything and frees the site. The error says what is left, and where.
int upload_site_remove(struct upload_site *site, struct error *error);

// What to do about a reply, as a sentence.
const char *upload_remedy(const struct http_reply *reply);
