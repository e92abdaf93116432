// HTTP requests over one kept-alive connection. The home of libcurl.
#pragma once

#include "base/alloc.h"
#include "base/error.h"
#include "kernels/content.h"

// Credentials come from these, or else from the file that NETRC names, or ~/.netrc.
#define HTTP_USER_VARIABLE "IOCEIL_HTTP_USER"
#define HTTP_PASSWORD_VARIABLE "IOCEIL_HTTP_PASSWORD"
#define HTTP_TOKEN_VARIABLE "IOCEIL_HTTP_TOKEN"

// The URL with a final slash, for the caller to free. NULL unless it is plain http or https, with
// no password, query or fragment.
char *http_base_url(const char *url, struct error *error);

// Percent-encodes all but RFC 3986's unreserved characters and those in `kept`.
char *http_escape(const char *text, const char *kept);

// The value of an environment variable, or NULL if it is unset or empty.
const char *http_variable(const char *name);

enum http_body {
    BODY_TEXT,     // the request's `xml`, if any; the answer's body is kept for http_text
    BODY_SENT,     // the request's range of its object
    BODY_EXPECTED, // the answer's body is compared with that range
};

struct http_request {
    const char *method, *url;
    const char *header; // one more, or NULL
    enum http_body body;
    const char *xml;
    struct object_content object;
    uint64_t offset, bytes;
};

struct http_reply {
    long status;        // 0 if no answer came
    bool abandoned;     // by goes_on
    bool unreached;     // nothing was sent
    bool timed_out;     // the server went silent
    bool wants_digest;  // a 401 that offers Digest and not Basic
    bool full;          // the server has no room
    bool distrusted;    // no answer came, because of a certificate
    bool no_bucket;     // S3 says so
    bool differs;       // from what was expected, in its contents or its length
    uint64_t first_ns;  // when the first byte of the body came
    const char *remedy; // a literal
    char summary[400];  // for any but a success: "HTTP 403", or why no answer came
};

static inline bool http_succeeded(const struct http_reply *reply)
{
    // 207 is WebDAV's word for a partial failure, and 202 promises nothing yet.
    return reply->status == 200 || reply->status == 201 || reply->status == 204;
}

struct http_settings {
    bool logs_in;          // with the credentials above
    const char *ca_bundle; // NULL for CURL_CA_BUNDLE, or else the system's
    double silent_seconds; // give a request up after this long without a byte
    // May be NULL. False abandons the request. Once all of its body has been `sent`, the server may
    // act on it all the same.
    bool (*goes_on)(void *context, bool sent);
    void *context;
};

struct http_client;

struct http_client *http_open(const struct http_settings *settings, struct error *error);
// Accepts NULL.
void http_close(struct http_client *client);

void http_use_digest(struct http_client *client);

// `headers` are lines such as "Name: value", to send with the request's own.
struct http_reply http_perform(struct http_client *client, const struct http_request *request,
                               const struct text_list *headers);

// Of the last answer: its body; all its header lines; a copy of one header's value, or NULL.
const char *http_text(const struct http_client *client);
const char *http_headers(const struct http_client *client);
char *http_header(const struct http_client *client, const char *name);

// How far the server's clock is ahead of this machine's, by the last answer; NAN if it did not say.
double http_clock_offset(const struct http_client *client);
