#include "jobs/ingest/url/http.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/ingest/url/tasks.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_SECONDS 5L
#define BUFFER_BYTES (256L << 10)
// libcurl sends a body that it is handed whole, and is under this size, in one packet with the
// head.
#define INLINE_BYTES ((size_t)64 << 10)
#define MAX_HEADER_BYTES ((size_t)16 << 10)
#define MAX_TEXT_BYTES ((size_t)4 << 20) // a thousand versions of the longest key fit

// The start of what a server said. The rest is dropped.
struct excerpt {
    char *text;
    size_t length, room;
};

struct http_client {
    CURL *handle;
    struct http_settings settings;
    const struct http_request *request;
    uint64_t moved_bytes; // of the request's range
    bool sent;
    struct http_reply reply;
    struct excerpt headers, body;
    char problem[CURL_ERROR_SIZE];
    char inline_body[INLINE_BYTES];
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
            "'%s' is not an HTTP URL. Write it like http://host:8080/dav/, with %%20 for a space, "
            "or like s3://BUCKET/PREFIX.",
            url);
    else
        base = text_format("%s%s", url, url[strlen(url) - 1] == '/' ? "" : "/");
    curl_url_cleanup(parsed);
    return base;
}

char *http_escape(const char *text, const char *kept)
{
    char *escaped = alloc_zeroed(3 * strlen(text) + 1, 1);
    for (char *end = escaped; *text; text++) {
        if ((isascii(*text) && isalnum(*text)) || strchr("-._~", *text) || strchr(kept, *text))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (unsigned char)*text);
    }
    return escaped;
}

const char *http_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void excerpt_add(struct excerpt *excerpt, const char *data, size_t bytes, size_t limit)
{
    bytes = MIN(bytes, limit - excerpt->length);
    if (excerpt->length + bytes >= excerpt->room) {
        excerpt->room = 2 * (excerpt->length + bytes) + 1;
        excerpt->text = alloc_resize(excerpt->text, excerpt->room, 1);
    }
    memcpy(excerpt->text + excerpt->length, data, bytes);
    excerpt->length += bytes;
    excerpt->text[excerpt->length] = '\0';
}

const char *http_text(const struct http_client *client)
{
    return client->body.length ? client->body.text : "";
}

const char *http_headers(const struct http_client *client)
{
    return client->headers.length ? client->headers.text : "";
}

char *http_header(const struct http_client *client, const char *name)
{
    const size_t length = strlen(name);
    for (const char *line = http_headers(client); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, length) != 0 || line[length] != ':')
            continue;
        const char *value = line + length + 1;
        value += strspn(value, " \t");
        return text_copy_part(value, strcspn(value, "\r\n"));
    }
    return NULL;
}

double http_clock_offset(const struct http_client *client)
{
    char *date = http_header(client, "Date");
    const time_t theirs = date ? curl_getdate(date, NULL) : -1;
    free(date);
    return theirs < 0 ? NAN : difftime(theirs, time(NULL));
}

static size_t give_body(char *buffer, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    const struct http_request *request = client->request;
    const size_t bytes = MIN(size * count, request->bytes - client->moved_bytes);
    content_fill(request->object, request->offset + client->moved_bytes, buffer, bytes);
    client->moved_bytes += bytes;
    client->sent = client->moved_bytes == request->bytes;
    return bytes;
}

// A challenge or a dropped connection makes libcurl send the body again.
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct http_client *client = context;
    if (origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    client->moved_bytes = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

static size_t take_body(const char *data, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    const struct http_request *request = client->request;
    struct http_reply *reply = &client->reply;
    const size_t bytes = size * count;
    if (!reply->first_ns) {
        reply->first_ns = clock_ns();
        curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    }
    if (request->body != BODY_EXPECTED || reply->status != 200) {
        excerpt_add(&client->body, data, bytes, MAX_TEXT_BYTES);
        return client->body.length < MAX_TEXT_BYTES ? bytes : 0;
    }
    reply->differs |=
        bytes > request->bytes - client->moved_bytes ||
        !content_matches(request->object, request->offset + client->moved_bytes, data, bytes);
    client->moved_bytes += bytes;
    return client->moved_bytes <= request->bytes ? bytes : 0;
}

static size_t take_header(const char *line, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    excerpt_add(&client->headers, line, size * count, MAX_HEADER_BYTES);
    return size * count;
}

static int check_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                          curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct http_client *client = context;
    return !client->settings.goes_on(client->settings.context, client->sent);
}

// Resets the connection when it is closed. Otherwise the kernel would go on sending for a worker
// that has been killed, and an object could arrive after the clean-up.
static int drop_unsent_on_close(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    return CURL_SOCKOPT_OK;
}

// libcurl would look for the file again before every request.
static void use_netrc(CURL *handle)
{
    const char *home = http_variable("HOME");
    char *path = http_variable("NETRC") ? text_copy(http_variable("NETRC"))
                 : home                 ? text_format("%s/.netrc", home)
                                        : NULL;
    if (!path || access(path, R_OK) == 0)
        curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(handle, CURLOPT_NETRC_FILE, path);
    free(path);
}

static void set_credentials(CURL *handle)
{
    const char *token = http_variable(HTTP_TOKEN_VARIABLE);
    const char *user = http_variable(HTTP_USER_VARIABLE);
    const char *password = http_variable(HTTP_PASSWORD_VARIABLE);
    if (token) {
        curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, token);
        return;
    }
    curl_easy_setopt(handle, CURLOPT_USERNAME, user);
    if (user && password)
        curl_easy_setopt(handle, CURLOPT_PASSWORD, password);
    else
        use_netrc(handle);
}

void http_use_digest(struct http_client *client)
{
    if (!http_variable(HTTP_TOKEN_VARIABLE))
        curl_easy_setopt(client->handle, CURLOPT_HTTPAUTH, CURLAUTH_DIGEST);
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
    if (settings->logs_in)
        set_credentials(handle);
    const char *bundle =
        settings->ca_bundle ? settings->ca_bundle : http_variable("CURL_CA_BUNDLE");
    if (bundle)
        curl_easy_setopt(handle, CURLOPT_CAINFO, bundle);
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); // or the proxy would be what is measured
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "ioceil/" IOCEIL_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, client->problem);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)settings->silent_seconds);
    curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, drop_unsent_on_close);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(handle, CURLOPT_READDATA, client);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, client);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_progress);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, (long)!settings->goes_on);
    return client;
}

void http_close(struct http_client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->handle);
    free(client->headers.text);
    free(client->body.text);
    free(client);
}

// Returns the headers that describe the body.
static struct curl_slist *set_body(struct http_client *client, const struct http_request *request)
{
    CURL *handle = client->handle;
    curl_easy_setopt(handle, CURLOPT_HTTPGET, 1L); // forgets the last request's body
    if (request->body != BODY_SENT && !request->xml)
        return NULL;
    if (request->xml) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, (long)strlen(request->xml));
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->xml);
    } else if (request->bytes < INLINE_BYTES) {
        give_body(client->inline_body, 1, INLINE_BYTES, client);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, (long)request->bytes);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, client->inline_body);
    } else {
        curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->bytes);
    }
    // "Expect: 100-continue" would add a round trip to every object.
    return curl_slist_append(curl_slist_append(NULL, "Expect:"),
                             request->xml ? "Content-Type: application/xml"
                                          : "Content-Type: application/octet-stream");
}

static void judge(struct http_client *client, CURLcode code)
{
    const struct http_request *request = client->request;
    struct http_reply *reply = &client->reply;
    curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->abandoned = code == CURLE_ABORTED_BY_CALLBACK;
    reply->timed_out = code == CURLE_OPERATION_TIMEDOUT;
    // A refusal may cut the body short, and still says more than the broken pipe does.
    if (code != CURLE_OK && reply->status < 300 && !reply->differs) {
        long head_bytes = 0;
        curl_easy_getinfo(client->handle, CURLINFO_REQUEST_SIZE, &head_bytes);
        reply->unreached = head_bytes == 0;
        reply->status = 0;
        snprintf(reply->summary, sizeof reply->summary, "%s",
                 client->problem[0] ? client->problem : curl_easy_strerror(code));
        reply->distrusted = strstr(reply->summary, "certificate") != NULL;
    } else if (!http_succeeded(reply)) {
        long offered = 0;
        curl_easy_getinfo(client->handle, CURLINFO_HTTPAUTH_AVAIL, &offered);
        reply->wants_digest =
            reply->status == 401 &&
            ((unsigned long)offered & (CURLAUTH_DIGEST | CURLAUTH_BASIC)) == CURLAUTH_DIGEST;
        snprintf(reply->summary, sizeof reply->summary, "HTTP %ld", reply->status);
    } else if (request->body == BODY_EXPECTED) {
        reply->differs |= client->moved_bytes != request->bytes;
    } else if (request->body == BODY_SENT && client->moved_bytes != request->bytes) {
        snprintf(reply->summary, sizeof reply->summary, "HTTP %ld before the object was sent",
                 reply->status);
        reply->status = 0;
    }
}

struct http_reply http_perform(struct http_client *client, const struct http_request *request,
                               const struct text_list *headers)
{
    CURL *handle = client->handle;
    client->request = request;
    client->reply = (struct http_reply){0};
    client->moved_bytes = client->headers.length = client->body.length = 0;
    client->sent = request->body == BODY_TEXT;
    client->problem[0] = '\0';
    struct curl_slist *lines = set_body(client, request);
    if (request->header)
        lines = curl_slist_append(lines, request->header);
    FOR_EACH (header, *headers)
        lines = curl_slist_append(lines, header);
    // libcurl allocates this buffer anew for each request.
    const bool long_answer = request->body == BODY_EXPECTED && request->bytes >= INLINE_BYTES;
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, long_answer ? BUFFER_BYTES : CURL_MAX_WRITE_SIZE);
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, lines);
    judge(client, task_perform(handle));
    curl_slist_free_all(lines);
    return client->reply;
}
