#include "jobs/ingest/http.h"

#include "base/text.h"

#include <curl/curl.h>
#include <string.h>

#define CONNECT_SECONDS 5L
#define UPLOAD_BUFFER_BYTES (512L << 10)

struct http_client {
    CURL *handle;
    struct curl_slist *headers;
    struct http_settings settings;
    struct content_stream *content;
    uint64_t bytes, unsent;
    struct http_reply reply;
    char problem[CURL_ERROR_SIZE];
};

static bool has_part(CURLU *parsed, CURLUPart which)
{
    char *part = NULL;
    const bool has = curl_url_get(parsed, which, &part, 0) == CURLUE_OK;
    curl_free(part);
    return has;
}

char *http_base_url(const char *url, struct error *error)
{
    // Not safe from several threads, so it is done here, before there are any.
    static bool started;
    started = started || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;

    CURLU *parsed = curl_url();
    const bool web = strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0;
    const bool valid = web && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    char *base = NULL;
    // These two do not quote the URL, which may hold a secret.
    if (valid ? has_part(parsed, CURLUPART_USER) || has_part(parsed, CURLUPART_PASSWORD)
              : strchr(url, '@') != NULL)
        error_set(error, ERROR_REFUSED,
                  "cannot use a URL with credentials in it: they would be saved with the result. "
                  "Put them in ~/.netrc, or in " HTTP_USER_VARIABLE " and " HTTP_PASSWORD_VARIABLE
                  ".");
    else if (strpbrk(url, "?#"))
        error_set(error, ERROR_REFUSED,
                  "cannot use a URL with ? or # in it: names are added to its end. Give the URL of "
                  "a collection.");
    else if (!valid)
        error_set(
            error, ERROR_REFUSED,
            "'%s' is not an HTTP URL. Write it like http://host:8080/dav/, with %%20 for a space.",
            url);
    else
        base = text_format("%s%s", url, url[strlen(url) - 1] == '/' ? "" : "/");
    curl_url_cleanup(parsed);
    return base;
}

static size_t read_body(char *buffer, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    const size_t bytes = MIN(size * count, client->unsent);
    if (bytes)
        content_stream_fill(client->content, buffer, bytes);
    client->unsent -= bytes;
    return bytes;
}

// A challenge or a dropped connection makes libcurl send the body again.
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct http_client *client = context;
    if (origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    client->unsent = client->bytes - (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

static size_t discard_body(const char *data, size_t size, size_t count, void *context)
{
    (void)data;
    (void)context;
    return size * count;
}

static size_t read_header(const char *line, size_t size, size_t count, void *context)
{
    static const char vocabulary[] = "www.w3.org/ns/ldp#";
    struct http_client *client = context;
    client->reply.is_linked_data |=
        memmem(line, size * count, vocabulary, strlen(vocabulary)) != NULL;
    return size * count;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct http_settings *settings = context;
    return settings->goes_on && !settings->goes_on(settings->context);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void set_credentials(CURL *handle, bool digest)
{
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, digest ? CURLAUTH_DIGEST : CURLAUTH_BASIC);
    if (variable(HTTP_TOKEN_VARIABLE)) {
        curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, variable(HTTP_TOKEN_VARIABLE));
    } else if (variable(HTTP_USER_VARIABLE) && variable(HTTP_PASSWORD_VARIABLE)) {
        curl_easy_setopt(handle, CURLOPT_USERNAME, variable(HTTP_USER_VARIABLE));
        curl_easy_setopt(handle, CURLOPT_PASSWORD, variable(HTTP_PASSWORD_VARIABLE));
    } else {
        curl_easy_setopt(handle, CURLOPT_USERNAME, variable(HTTP_USER_VARIABLE));
        curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
        curl_easy_setopt(handle, CURLOPT_NETRC_FILE, variable("NETRC"));
    }
    if (variable("CURL_CA_BUNDLE"))
        curl_easy_setopt(handle, CURLOPT_CAINFO, variable("CURL_CA_BUNDLE"));
}

struct http_client *http_open(const struct http_settings *settings, struct error *error)
{
    CURL *handle = curl_easy_init();
    if (!handle) {
        error_set(error, ERROR_UNFINISHED, "cannot set up libcurl. Check the free memory.");
        return NULL;
    }
    struct http_client *client = alloc_zeroed(1, sizeof *client);
    client->handle = handle;
    client->settings = *settings;
    // "Expect: 100-continue" would add a round trip to every object.
    client->headers = curl_slist_append(curl_slist_append(NULL, "Expect:"),
                                        "Content-Type: application/octet-stream");
    set_credentials(handle, settings->digest);
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); // or the proxy would be what is measured
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "ioceil/" IOCEIL_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, client->problem);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)settings->silent_seconds);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_BUFFER_BYTES);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, read_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, client);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, client);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, discard_body);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_progress);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &client->settings);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    return client;
}

void http_close(struct http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->handle);
    curl_slist_free_all(client->headers);
    free(client);
}

static struct http_reply perform(struct http_client *client, const char *method, const char *url,
                                 bool upload)
{
    CURL *handle = client->handle;
    struct http_reply *reply = &client->reply;
    *reply = (struct http_reply){0};
    client->problem[0] = '\0';
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(handle, CURLOPT_UPLOAD, (long)upload);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, upload ? client->headers : NULL);
    const CURLcode code = curl_easy_perform(handle);

    long offered = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(handle, CURLINFO_HTTPAUTH_AVAIL, &offered);
    reply->wants_digest =
        reply->status == 401 &&
        ((unsigned long)offered & (CURLAUTH_DIGEST | CURLAUTH_BASIC)) == CURLAUTH_DIGEST;
    // A refusal may cut the body short, and still says more than the broken pipe does.
    if (code != CURLE_OK && reply->status < 300)
        reply->status = 0;
    if (reply->status)
        snprintf(reply->summary, sizeof reply->summary, "HTTP %ld", reply->status);
    else
        snprintf(reply->summary, sizeof reply->summary, "%s",
                 client->problem[0] ? client->problem : curl_easy_strerror(code));
    return *reply;
}

struct http_reply http_request(struct http_client *client, const char *method, const char *url)
{
    return perform(client, method, url, false);
}

struct http_reply http_put(struct http_client *client, const char *url,
                           struct content_stream *content, uint64_t bytes)
{
    client->content = content;
    client->bytes = client->unsent = bytes;
    curl_easy_setopt(client->handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)bytes);
    struct http_reply reply = perform(client, "PUT", url, true);
    if (http_succeeded(&reply) && client->unsent > 0) {
        snprintf(reply.summary, sizeof reply.summary, "HTTP %ld before the object was sent",
                 reply.status);
        reply.status = 0;
    }
    return reply;
}
