#include "jobs/ingest/upload_site.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/token.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PROBE UINT64_MAX
#define PROBE_BYTES 1024
#define PROBE_SILENT_SECONDS 20
#define DELETE_SILENT_SECONDS 120 // deleting a collection can take a while
#define MAX_UNANSWERED 2
#define LATE_ARRIVAL_NS (500 * NS_PER_MS)
#define INTERRUPTED_SECONDS 3.0

char *upload_site_url(const struct upload_site *site, uint64_t number)
{
    const char joint = site->collection ? '/' : '-';
    return number == PROBE ? text_format("%s%cprobe", site->stem, joint)
                           : text_format("%s%c%" PRIu64, site->stem, joint, number);
}

const char *upload_remedy(const struct http_reply *reply)
{
    switch (reply->status) {
    case 0:
        return strstr(reply->summary, "certificate")
                   ? "Name its authority's certificate in CURL_CA_BUNDLE."
                   : "Check the URL, and that the server is up.";
    case 401:
        return "Put the credentials in ~/.netrc, or in " HTTP_USER_VARIABLE
               " and " HTTP_PASSWORD_VARIABLE ".";
    case 403:
    case 405:
    case 501:
        return "The server must allow this user PUT and DELETE there.";
    case 404:
    case 409:
        return "Give the URL of a collection that exists.";
    case 413:
        return "Use a smaller --object-size, or raise the server's limit.";
    case 507:
        return "The server is full: use fewer --objects.";
    default:
        return reply->status / 100 == 3 ? "Give the URL that it redirects to."
                                        : "Look in the server's log.";
    }
}

static bool is_gone(const struct http_reply *reply)
{
    return http_succeeded(reply) || reply->status == 202 || reply->status == 404 ||
           reply->status == 410;
}

// Frees the URL.
static struct http_reply delete_url(struct upload_site *site, struct http_client *client, char *url)
{
    const struct http_reply reply = http_request(client, "DELETE", url);
    // Fedora keeps a deleted object until its tombstone is deleted too.
    if (site->tombstones && http_succeeded(&reply)) {
        text_append(&url, "/fcr:tombstone");
        http_request(client, "DELETE", url);
    }
    free(url);
    return reply;
}

static bool keep_refusal(struct upload_site *site, const struct http_reply *reply)
{
    if (!is_gone(reply) && !site->refusal.summary[0])
        site->refusal = *reply;
    return is_gone(reply);
}

static bool delete_objects(struct upload_site *site, struct http_client *client)
{
    const uint64_t count = MIN(site->queue.next, site->queue.objects);
    bool clean = true;
    unsigned unanswered = 0;
    for (uint64_t i = 0; i < count + site->probe_left && unanswered < MAX_UNANSWERED; i++) {
        const struct http_reply reply =
            delete_url(site, client, upload_site_url(site, i < count ? i : PROBE));
        clean &= keep_refusal(site, &reply);
        unanswered = reply.status ? 0 : unanswered + 1;
    }
    return clean;
}

static bool delete_all(struct upload_site *site, struct http_client *client)
{
    if (!site->collection)
        return delete_objects(site, client);
    struct http_reply reply = delete_url(site, client, text_format("%s/", site->stem));
    if (http_succeeded(&reply))
        return true;
    // Some servers delete only an empty collection, and some have none but in name.
    const bool emptied = delete_objects(site, client);
    reply = delete_url(site, client, text_format("%s/", site->stem));
    return keep_refusal(site, &reply) && emptied;
}

_Noreturn static void run_clean_up_process(struct upload_site *site, int channel)
{
    // A session of its own, so that a kill of the whole process group leaves it to tidy up.
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    char byte;
    while (read(channel, &byte, 1) < 0 && errno == EINTR)
        continue;
    // The server may still be storing an object whose sender has just died.
    if (!site->orderly)
        clock_sleep_until(clock_ns() + LATE_ARRIVAL_NS);
    struct error unused;
    struct http_client *client =
        http_open(&(struct http_settings){site->digest, DELETE_SILENT_SECONDS}, &unused);
    site->clean = client && delete_all(site, client);
    _exit(0);
}

struct upload_site *upload_site_new(const char *base, struct error *error)
{
    struct upload_site *site =
        mmap(NULL, sizeof *site, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int channel[2];
    if (site == MAP_FAILED || pipe2(channel, O_CLOEXEC) < 0) {
        error_set(error, ERROR_UNFINISHED, "cannot start a helper process: %s. Check `ulimit -a`.",
                  strerror(errno));
        if (site != MAP_FAILED)
            munmap(site, sizeof *site);
        return NULL;
    }
    struct token name;
    token_make(&name);
    site->stem = text_format("%sioceil-%s", base, name.text);
    site->channel = channel[1];
    const pid_t clean_up = child_fork();
    if (clean_up == 0) {
        close(channel[1]);
        run_clean_up_process(site, channel[0]);
    }
    site->clean_up = clean_up;
    close(channel[0]);
    return site;
}

static bool uninterrupted(void *context)
{
    (void)context;
    return !interrupt_signal();
}

static struct http_reply make_collection(struct upload_site *site, struct http_client *client)
{
    char *url = text_format("%s/", site->stem);
    site->collection = true; // beforehand, for the clean-up process's sake
    const struct http_reply reply = http_request(client, "MKCOL", url);
    site->collection = http_succeeded(&reply) || (!reply.status && interrupt_signal());
    free(url);
    return reply;
}

static int refused(const struct http_reply *reply, const char *action, struct error *error)
{
    return FAIL(error, "cannot %s: %s. %s", action, reply->summary, upload_remedy(reply));
}

static int probe(struct upload_site *site, struct http_client *client, struct http_reply *reply,
                 struct error *error)
{
    *reply = make_collection(site, client);
    if (!reply->status || reply->status == 401)
        return refused(reply, reply->status ? "log in" : "reach the server", error);

    const struct content random = {0};
    struct content_stream content;
    content_stream_start(&content, &random);
    char *url = upload_site_url(site, PROBE);
    site->probe_left = true;
    *reply = http_put(client, url, &content, PROBE_BYTES);
    site->probe_left = reply->status < 300;
    site->tombstones = reply->is_linked_data;
    if (!http_succeeded(reply)) {
        free(url);
        return refused(reply, "put a trial object", error);
    }
    *reply = delete_url(site, client, url);
    // A server that cannot find what it has just accepted would not let the rest be deleted either.
    site->probe_left = !http_succeeded(reply) && reply->status != 202;
    return site->probe_left
               ? refused(reply, "delete a trial object, so nothing more was sent", error)
               : 0;
}

int upload_site_try(struct upload_site *site, struct error *error)
{
    if (site->clean_up < 0)
        return FAIL(error, "cannot start a helper process. Check `ulimit -u`.");
    for (;;) {
        struct http_client *client = http_open(
            &(struct http_settings){site->digest, PROBE_SILENT_SECONDS, uninterrupted}, error);
        if (!client)
            return -1;
        struct http_reply reply;
        const int status = probe(site, client, &reply, error);
        http_close(client);
        if (status == 0 || site->digest || !reply.wants_digest)
            return status;
        site->digest = true;
    }
}

int upload_site_remove(struct upload_site *site, struct error *error)
{
    site->orderly = !interrupt_signal();
    close(site->channel);
    bool ended = site->clean_up < 0;
    while (!ended && !interrupt_signal()) {
        ended = child_wait(site->clean_up, 0.1);
        progress_tick();
    }
    ended = ended || child_wait(site->clean_up, INTERRUPTED_SECONDS);
    int status = 0;
    if (!ended)
        status = FAIL(error, "%s* is still being deleted, in the background.", site->stem);
    else if (site->clean_up > 0 && !site->clean)
        status = FAIL(error, "%s* could not be deleted: %s.", site->stem, site->refusal.summary);
    free(site->stem);
    munmap(site, sizeof *site);
    return status;
}
