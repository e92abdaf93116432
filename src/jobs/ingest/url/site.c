#include "jobs/ingest/url/site.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "jobs/ingest/url/client.h"
#include "process/child.h"
#include "wire/token.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#define PROBE_BYTES 1024
#define PROBE_SILENT_SECONDS 20
#define DELETE_SILENT_SECONDS 120 // deleting a collection can take a while
#define LATE_ARRIVAL_NS (500 * NS_PER_MS)
#define LAST_ARRIVAL_NS (2 * NS_PER_SECOND)

char *site_object(const struct site *site, const char *base, uint64_t number)
{
    const char joint = site->collection ? '/' : '-';
    return number == SITE_PROBE ? text_format("%s%s%cprobe", base, site->stem, joint)
                                : text_format("%s%s%c%" PRIu64, base, site->stem, joint, number);
}

static bool uninterrupted(void *context, bool sent)
{
    (void)context, (void)sent;
    progress_tick();
    return !interrupt_signal();
}

static int connect_to(struct site_client *client, struct site *site, double silent_seconds,
                      struct error *error)
{
    *client = (struct site_client){.site = site, .goes_on = uninterrupted};
    return client_open(client, silent_seconds, error);
}

static bool clear(struct site_client *client)
{
    struct site *site = client->site;
    site->refusal = (struct http_reply){0};
    if (!site->kind->clear(client))
        return false;
    site->cleared = site_end(site);
    site->probe = PROBE_GONE;
    return true;
}

// A server may still be storing objects whose senders have just gone. If nobody waited for its
// answers, the clean-up comes back a second time.
static int remove_all(void *data, bool abandoned, struct error *error)
{
    struct site *site = data;
    const bool late = abandoned || site->unsettled;
    const uint64_t first = site->cleared;
    const bool probing = site->probe != PROBE_GONE;
    const bool collection = site->collection_made;
    if (late)
        clock_sleep_until(clock_ns() + LATE_ARRIVAL_NS);
    struct site_client client = {.site = site};
    if (client_open(&client, DELETE_SILENT_SECONDS, error) < 0)
        return -1;
    clear(&client);
    if (site->cut_off || !site->ended) {
        clock_sleep_until(clock_ns() + LAST_ARRIVAL_NS);
        site->cleared = first;
        site->probe = probing ? PROBE_SENT : PROBE_GONE;
        site->collection_made = collection;
        clear(&client);
    }
    client_close(&client);
    return site->refusal.summary[0] ? FAIL(error, "%s", site->refusal.summary) : 0;
}

struct site *site_new(const struct location *location, struct error *error)
{
    struct site *site = child_shared_memory(sizeof *site, error);
    if (!site)
        return NULL;
    struct token name;
    token_make(&name);
    snprintf(site->stem, sizeof site->stem, "ioceil-%.32s", name.text);
    site->location = location;
    site->kind = location->kind;
    site->seed = random_seed();
    if (cleanup_start(&site->cleanup, &(struct cleanup_plan){.remove = remove_all, .data = site},
                      error) == 0)
        return site;
    munmap(site, sizeof *site);
    return NULL;
}

static int refused(const struct http_reply *reply, const char *action, struct error *error)
{
    return FAIL(error, "cannot %s: %s. %s", action, reply->summary, reply->remedy);
}

static int open_place(struct site_client *client, struct error *error)
{
    const struct repository *kind = client->site->kind;
    if (!kind->open)
        return 0;
    const struct http_reply reply = kind->open(client);
    if (http_succeeded(&reply))
        return 0;
    return refused(&reply,
                   !reply.status         ? "reach the server"
                   : reply.status == 401 ? "log in"
                                         : "store there",
                   error);
}

static int probe(struct site_client *client, uint64_t largest_bytes, bool reads_back,
                 struct error *error)
{
    struct site *site = client->site;
    const struct content random = {0};
    if (open_place(client, error) < 0)
        return -1;
    site->probe = PROBE_SENT;
    struct http_reply reply = client_put(client, &random, SITE_PROBE, PROBE_BYTES);
    if (!http_succeeded(&reply)) {
        site->probe = reply.status >= 300 || reply.unreached ? PROBE_GONE : PROBE_SENT;
        return refused(&reply, "put a trial object", error);
    }
    site->probe = PROBE_ACCEPTED;
    if (reads_back) {
        reply = client_get(client, &random, SITE_PROBE, PROBE_BYTES);
        if (!http_succeeded(&reply))
            return refused(&reply, "read a trial object back", error);
    }
    if (!clear(client))
        return refused(&site->refusal, "delete a trial object, so nothing more was sent", error);
    if (!site->kind->part_bytes || !site->kind->part_bytes(largest_bytes))
        return 0;
    reply = site->kind->try_parts(client);
    return http_succeeded(&reply)
               ? 0
               : refused(&reply, "begin and abort a multipart upload, so nothing more was sent",
                         error);
}

int site_try(struct site *site, uint64_t largest_bytes, bool reads_back, double *room_bytes,
             struct error *error)
{
    struct site_client client;
    if (connect_to(&client, site, PROBE_SILENT_SECONDS, error) < 0)
        return -1;
    const int status = probe(&client, largest_bytes, reads_back, error);
    *room_bytes = status == 0 && site->kind->room ? site->kind->room(&client) : NAN;
    client_close(&client);
    return status;
}

int site_open(struct site *site, struct error *error)
{
    struct site_client client;
    if (connect_to(&client, site, PROBE_SILENT_SECONDS, error) < 0)
        return -1;
    const int status = open_place(&client, error);
    client_close(&client);
    return status;
}

int site_clear(struct site *site, struct error *error)
{
    struct site_client client;
    if (connect_to(&client, site, DELETE_SILENT_SECONDS, error) < 0)
        return -1;
    const bool cleared = clear(&client);
    client_close(&client);
    return cleared ? 0 : refused(&site->refusal, "delete a batch, so no more was sent", error);
}

int site_remove(struct site *site, struct error *error)
{
    site->ended = true;
    const enum helper_end end = cleanup_finish(&site->cleanup, INFINITY, error);
    const char *name = site->location->name;
    if (end == HELPER_STALLED)
        error_set(error, ERROR_UNFINISHED, "%s%s* is still being deleted, in the background.", name,
                  site->stem);
    else if (end == HELPER_FAILED)
        error_prefix(error, "%s%s* could not be deleted", name, site->stem);
    munmap(site, sizeof *site);
    return end == HELPER_DONE ? 0 : -1;
}
