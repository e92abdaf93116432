// A fresh place in a repository for one run's objects. A clean-up process deletes all that was put
// there, when asked to or when ioceil dies, even by SIGKILL.
#pragma once

#include "jobs/ingest/protocol.h"
#include "jobs/ingest/url/location.h"
#include "kernels/object.h"
#include "process/cleanup.h"

struct site_client;

// What differs between kinds of repository.
struct repository {
    const char *name;
    bool logs_in;        // by HTTP's own schemes
    bool retries_errors; // it is meant to fail now and then, and be asked again

    // Deletes all that may be there, and says whether every object is gone.
    bool (*clear)(struct site_client *client);

    // The rest may be NULL.
    // Gets the place ready for a batch of objects. The reply is a success unless nothing can be
    // sent.
    struct http_reply (*open)(struct site_client *client);
    // The free space that the server states, or NAN.
    double (*room)(struct site_client *client);
    void (*sign)(const struct site_client *client, const struct http_request *request,
                 struct text_list *headers);
    // Adds what the answer's headers and body say to the reply.
    void (*interpret)(const struct site_client *client, const struct http_request *request,
                      struct http_reply *reply);

    // The size of the parts that an object goes up in; 0 if it goes whole.
    uint64_t (*part_bytes)(uint64_t object_bytes);
    // Stores in parts the object of which `whole` is the plain PUT.
    struct http_reply (*put_parts)(struct site_client *client, uint64_t number,
                                   const struct http_request *whole);
    // Begins such an upload and aborts it.
    struct http_reply (*try_parts)(struct site_client *client);
};

// An http URL starts as WebDAV, and becomes Fedora if it answers as one.
extern const struct repository webdav_repository, fedora_repository, s3_repository;

// The number of the trial object.
#define SITE_PROBE UINT64_MAX

enum probe_state {
    PROBE_GONE,
    PROBE_SENT,
    PROBE_ACCEPTED,
};

// A multipart upload that one client has begun, or is about to.
struct open_upload {
    _Atomic bool open;
    uint64_t number;
    bool unknown_ids; // the server may have begun one whose id did not come back
    char id[1024];    // empty until it has answered
};

// In memory that the workers and the clean-up process share.
struct site {
    const struct location *location;
    const struct repository *kind;
    char stem[48]; // a random name, which that of every object starts with
    uint64_t seed; // of the objects' contents
    bool digest;

    // What may exist: the trial object, and those from `cleared` to the last taken from `queue`.
    enum probe_state probe;
    struct object_queue queue;
    uint64_t cleared;
    bool collection; // WebDAV: objects are STEM/N and not STEM-N
    bool collection_made;
    _Atomic bool versioned;                         // S3: a plain delete leaves the data
    struct open_upload uploads[INGEST_MAX_WORKERS]; // S3: one for each client

    _Atomic uint64_t working_ns; // when the server was last seen to be serving somebody
    _Atomic bool unsettled;      // a request was given up, and may yet take effect
    bool cut_off;                // workers were ended while they waited for answers
    bool ended;                  // by site_remove, and not by ioceil's death
    struct http_reply refusal;   // the first that left something behind
    struct cleanup cleanup;
};

// The location must outlast it. NULL on failure.
struct site *site_new(const struct location *location, struct error *error);

// Proves with one small object that objects can be put there and deleted, up to `largest_bytes`.
// *room_bytes gets the free space that the server states, or NAN.
int site_try(struct site *site, uint64_t largest_bytes, bool reads_back, double *room_bytes,
             struct error *error);

// Before and after each batch of objects. After -1, only site_remove is left to do.
int site_open(struct site *site, struct error *error);
int site_clear(struct site *site, struct error *error);

// Deletes everything and frees the site. The error says what is left, and where.
int site_remove(struct site *site, struct error *error);

// An object's name after `base`, which is a URL or a prefix of keys. For the caller to free.
char *site_object(const struct site *site, const char *base, uint64_t number);

// One past the last object that may exist.
static inline uint64_t site_end(const struct site *site)
{
    return MIN(site->queue.next, site->queue.objects);
}
