#include "jobs/ingest/url/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/ingest/url/tasks.h"

#define ERROR_ATTEMPTS 3
// A request that is throttled goes on past the first of these only while others are being served.
#define THROTTLED_ATTEMPTS 5
#define MAX_ATTEMPTS 16
#define FIRST_PAUSE_SECONDS 0.1
#define MAX_PAUSE_SECONDS 2.0
#define MAX_RETRY_AFTER_SECONDS 10.0
// A request that has lasted this long has not been turned away at the door.
#define ADMITTED_NS NS_PER_SECOND
#define PAUSE_TICK_NS (20 * NS_PER_MS)
#define MAX_UNANSWERED 2 // deletions in a row, after which the rest are not tried

static bool on_progress(void *context, bool sent)
{
    const struct site_client *client = context;
    const uint64_t now_ns = clock_ns();
    if (now_ns - client->began_ns > ADMITTED_NS)
        atomic_store_explicit(&client->site->working_ns, now_ns, memory_order_relaxed);
    return !client->goes_on || client->goes_on(client->context, sent);
}

int client_open(struct site_client *client, double silent_seconds, struct error *error)
{
    const struct site *site = client->site;
    client->http =
        http_open(&(struct http_settings){site->kind->logs_in, site->location->account.ca_bundle,
                                          silent_seconds, on_progress, client},
                  error);
    if (client->http && site->digest)
        http_use_digest(client->http);
    return client->http ? 0 : -1;
}

void client_close(struct site_client *client)
{
    http_close(client->http);
    client->http = NULL;
}

static const char *default_remedy(const struct http_reply *reply)
{
    switch (reply->status) {
    case 0:
        return reply->distrusted ? "Name its authority's certificate in CURL_CA_BUNDLE."
                                 : "Check the URL, and that the server is up.";
    case 401:
        return "Put the credentials in ~/.netrc, or in " HTTP_USER_VARIABLE
               " and " HTTP_PASSWORD_VARIABLE ".";
    case 403:
    case 405:
    case 501:
        return "The server must allow this user PUT and DELETE there, and GET for --read-back.";
    case 404:
    case 409:
        return "Give the URL of a collection that exists.";
    case 413:
        return "Use a smaller --object-size, or raise the server's limit.";
    case 429:
    case 503:
        return "The server is turning requests away: use fewer --workers, or look in its log.";
    case 507:
        return "The server is full: use fewer --objects, or a smaller --object-size.";
    default:
        return reply->status / 100 == 3   ? "Give the URL that it redirects to."
               : reply->status / 100 == 5 ? "Look in the server's log, and at its free space."
                                          : "Look in the server's log.";
    }
}

static struct http_reply attempt(struct site_client *client, const struct http_request *request)
{
    struct site *site = client->site;
    struct text_list headers = {0};
    if (site->kind->sign)
        site->kind->sign(client, request, &headers);
    client->began_ns = clock_ns();
    struct http_reply reply = http_perform(client->http, request, &headers);
    text_list_free(&headers);
    reply.full = reply.status == 507;
    reply.remedy = default_remedy(&reply);
    if (site->kind->interpret)
        site->kind->interpret(client, request, &reply);
    if (http_succeeded(&reply))
        atomic_store_explicit(&site->working_ns, clock_ns(), memory_order_relaxed);
    else if (!reply.status && !reply.unreached)
        site->unsettled = true;
    return reply;
}

static bool is_throttled(const struct http_reply *reply)
{
    return reply->status == 429 || reply->status == 503;
}

static bool is_worth_retrying(const struct site *site, const struct http_reply *reply,
                              unsigned attempts, uint64_t first_ns)
{
    if (reply->abandoned || reply->timed_out || reply->full)
        return false;
    if (is_throttled(reply))
        return attempts < (site->working_ns > first_ns ? MAX_ATTEMPTS : THROTTLED_ATTEMPTS);
    return site->kind->retries_errors && attempts < ERROR_ATTEMPTS &&
           (!reply->status || (reply->status >= 500 && reply->status != 501));
}

// Twice as long each time, with jitter so that clients do not come back together, unless the server
// says how long. Returns whether to go on.
static bool pause_after(const struct site_client *client, unsigned attempts)
{
    char *asked = http_header(client->http, "Retry-After");
    const double jitter = 0.5 + (double)(random_seed() % 512) / 1024;
    const double seconds =
        fmax(jitter * fmin(ldexp(FIRST_PAUSE_SECONDS, (int)attempts - 1), MAX_PAUSE_SECONDS),
             asked ? fmin(strtod(asked, NULL), MAX_RETRY_AFTER_SECONDS) : 0);
    free(asked);
    for (const uint64_t end_ns = clock_ns() + ns_of(seconds); clock_ns() < end_ns;) {
        if (client->goes_on && !client->goes_on(client->context, false))
            return false;
        task_sleep_until(MIN(end_ns, clock_ns() + PAUSE_TICK_NS));
    }
    return true;
}

struct http_reply client_send(struct site_client *client, const struct http_request *request)
{
    struct site *site = client->site;
    uint64_t first_ns = 0;
    for (unsigned attempts = 1;; attempts++) {
        struct http_reply reply = attempt(client, request);
        if (reply.wants_digest && !site->digest) {
            site->digest = true;
            http_use_digest(client->http);
            continue;
        }
        if (http_succeeded(&reply))
            return reply;
        first_ns = first_ns ? first_ns : clock_ns();
        client->throttled_requests += is_throttled(&reply);
        if (!is_worth_retrying(site, &reply, attempts, first_ns))
            return reply;
        reply.abandoned = !pause_after(client, attempts);
        if (reply.abandoned)
            return reply;
        client->retries++;
    }
}

static struct http_reply move_object(struct site_client *client, enum http_body body,
                                     const struct content *content, uint64_t number, uint64_t bytes)
{
    const struct site *site = client->site;
    char *url = site_object(site, site->location->url, number);
    const struct http_request request = {body == BODY_SENT ? "PUT" : "GET", url, .body = body,
                                         .object = content_of_object(content, site->seed, number),
                                         .bytes = bytes};
    const bool in_parts =
        body == BODY_SENT && site->kind->part_bytes && site->kind->part_bytes(bytes);
    const struct http_reply reply =
        in_parts ? site->kind->put_parts(client, number, &request) : client_send(client, &request);
    free(url);
    return reply;
}

struct http_reply client_put(struct site_client *client, const struct content *content,
                             uint64_t number, uint64_t bytes)
{
    return move_object(client, BODY_SENT, content, number, bytes);
}

struct http_reply client_get(struct site_client *client, const struct content *content,
                             uint64_t number, uint64_t bytes)
{
    struct http_reply reply = move_object(client, BODY_EXPECTED, content, number, bytes);
    if (reply.status == 404)
        reply.remedy = "The server accepted the object and cannot find it. Look in its log.";
    return reply;
}

bool client_is_gone(const struct site_client *client, const struct http_reply *reply)
{
    struct site *site = client->site;
    // A server that cannot find what it has just accepted would not let the rest be deleted either.
    const bool missing =
        (reply->status == 404 || reply->status == 410) && site->probe != PROBE_ACCEPTED;
    const bool gone = http_succeeded(reply) || reply->status == 202 || missing;
    if (!gone && !site->refusal.summary[0])
        site->refusal = *reply;
    return gone;
}

struct http_reply client_delete(struct site_client *client, const char *url)
{
    return client_send(client, &(struct http_request){"DELETE", url});
}

bool client_delete_each(struct site_client *client, url_deleter *delete_url)
{
    const struct site *site = client->site;
    const uint64_t end = site_end(site);
    bool gone = true;
    unsigned unanswered = 0;
    for (uint64_t i = site->cleared; i < end + (site->probe != PROBE_GONE); i++) {
        char *url = site_object(site, site->location->url, i < end ? i : SITE_PROBE);
        const struct http_reply reply = delete_url(client, url);
        free(url);
        gone &= client_is_gone(client, &reply);
        unanswered = !reply.status || is_throttled(&reply) ? unanswered + 1 : 0;
        if (unanswered == MAX_UNANSWERED)
            break;
    }
    return gone;
}
