// One connection to a site. It signs each request, waits when it is told to slow down, and tries
// again.
#pragma once

#include "jobs/ingest/url/site.h"

// Set the fields above the gap, and call client_open.
struct site_client {
    struct site *site;
    unsigned slot;                             // of its multipart upload
    bool (*goes_on)(void *context, bool sent); // as in http_settings
    void *context;

    struct http_client *http;
    uint64_t began_ns; // of the request in flight
    uint64_t throttled_requests, retries;
};

int client_open(struct site_client *client, double silent_seconds, struct error *error);
void client_close(struct site_client *client);

struct http_reply client_send(struct site_client *client, const struct http_request *request);

struct http_reply client_put(struct site_client *client, const struct content *content,
                             uint64_t number, uint64_t bytes);
// The reply `differs` if the object is not what client_put made of the same arguments.
struct http_reply client_get(struct site_client *client, const struct content *content,
                             uint64_t number, uint64_t bytes);

// Whether the answer to a deletion leaves nothing behind. If not, the site keeps it as its refusal.
bool client_is_gone(const struct site_client *client, const struct http_reply *reply);

// Deletes the site's objects one by one, and says whether all are gone.
typedef struct http_reply url_deleter(struct site_client *client, const char *url);
bool client_delete_each(struct site_client *client, url_deleter *delete_url);
url_deleter client_delete;
