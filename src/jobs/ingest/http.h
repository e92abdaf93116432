// Requests to a repository, over one kept-alive connection. The home of libcurl.
#pragma once

#include "base/error.h"
#include "kernels/content.h"

#include <stdbool.h>

// Credentials come from these, or else from the file that NETRC names, or ~/.netrc.
#define HTTP_USER_VARIABLE "IOCEIL_HTTP_USER"
#define HTTP_PASSWORD_VARIABLE "IOCEIL_HTTP_PASSWORD"
#define HTTP_TOKEN_VARIABLE "IOCEIL_HTTP_TOKEN"

// The URL with a final slash, for the caller to free. NULL unless it is plain http or https, with
// no password, query or fragment.
char *http_base_url(const char *url, struct error *error);

struct http_reply {
    long status;         // 0 if no answer came
    char summary[320];   // "HTTP 403", or why no answer came
    bool wants_digest;   // a 401 that offers Digest and not Basic
    bool is_linked_data; // a Linked Data Platform server, as Fedora is
};

static inline bool http_succeeded(const struct http_reply *reply)
{
    // 207 is WebDAV's word for a partial failure, and 202 promises nothing yet.
    return reply->status == 200 || reply->status == 201 || reply->status == 204;
}

struct http_settings {
    bool digest;
    double silent_seconds;          // give a request up after this long without a byte
    bool (*goes_on)(void *context); // may be NULL; false abandons the request
    void *context;
};

struct http_client;

struct http_client *http_open(const struct http_settings *settings, struct error *error);
// Accepts NULL.
void http_close(struct http_client *client);

struct http_reply http_request(struct http_client *client, const char *method, const char *url);
struct http_reply http_put(struct http_client *client, const char *url,
                           struct content_stream *content, uint64_t bytes);
