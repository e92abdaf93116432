// What differs between kinds of repository.
#pragma once

#include "jobs/ingest/url/http.h"

struct site_client;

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
