// The peers of a ladder: reaching them, fitting the workload to their room, and letting them go.
#include "jobs/ingest/ladder.h"

#include "base/progress.h"
#include "base/text.h"
#include "jobs/serve/server.h"
#include "process/child.h"
#include "run/engine.h"

#define MAX_DEFAULT_WORKERS 64 // for all the peers together
#define LOCAL_MAX_SECONDS (7 * 86400.0)
#define ABANDONED_REMOVAL_SECONDS 2.0

int peers_check(const struct ingest_job *job, struct error *error)
{
    const size_t count = MAX(job->peers.count, 1);
    if (count > OBJECT_MAX_PEERS)
        return REFUSE(error, "cannot ingest into %zu peers. Name at most %d.", count,
                      OBJECT_MAX_PEERS);
    if (job->replicas > count)
        return REFUSE(error,
                      "cannot keep %.0f replicas in %zu place%s. Name a --peer for each, or lower "
                      "--replicas.",
                      (double)job->replicas, count, plural((double)count));
    struct address addresses[OBJECT_MAX_PEERS];
    for (size_t i = 0; i < job->peers.count; i++) {
        if (address_parse(job->peers.items[i], DEFAULT_PORT, &addresses[i], error) < 0)
            return -1;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (text_equal(address_format(&addresses[i]).text,
                           address_format(&addresses[earlier]).text))
                return REFUSE(error, "the peer %s is named twice. Name it once.",
                              job->peers.items[i]);
    }
    return 0;
}

static void take_share_of_room(struct climb *climb, struct ingest_offer *offer)
{
    const double largest = workload_largest_footprint(&climb->workload);
    if (climb->workload.count_is_ours && largest <= offer->usual_bytes)
        offer->room_bytes = fmin(offer->room_bytes, offer->usual_bytes);
    climb->min_sample_bytes = fmin(climb->min_sample_bytes, offer->usual_bytes);
    offer->room_bytes /= climb->senders;
    offer->room_objects /= climb->senders;
}

uint64_t peers_objects_that_fit(const struct climb *climb, unsigned replicas, uint64_t most,
                                double most_bytes, const struct ingest_peer **full)
{
    double bytes[OBJECT_MAX_PEERS] = {0};
    double objects[OBJECT_MAX_PEERS] = {0};
    for (uint64_t number = 0; number < most; number++) {
        const double footprint =
            workload_object_footprint(&climb->workload, workload_size(&climb->workload, number));
        most_bytes -= footprint;
        if (most_bytes < 0)
            return number;
        for (unsigned i = 0; i < replicas; i++) {
            const size_t at = (number + i) % MAX(climb->peer_count, 1);
            bytes[at] += footprint;
            objects[at] += (double)object_files(climb->workload.layout);
            *full = &climb->peers[at];
            if (bytes[at] > (*full)->offer.room_bytes || objects[at] > (*full)->offer.room_objects)
                return number;
        }
    }
    return most;
}

static int fit_workload(struct climb *climb, struct error *error)
{
    struct workload *workload = &climb->workload;
    const struct ingest_peer *full = climb->peers;
    const uint64_t fitting =
        peers_objects_that_fit(climb, climb->replicas, workload->objects, INFINITY, &full);
    if (fitting == workload->objects)
        return 0;
    char *wanted = workload_describe(workload);
    char *room = text_format("%s", format_size(full->offer.room_bytes).text);
    if (full->offer.room_objects < (double)(workload->objects * object_files(workload->layout)))
        text_append(&room, " and %.0f files", full->offer.room_objects);
    int status = 0;
    if (workload->count_is_ours && fitting > 0) {
        result_note(climb->result, SEVERITY_INFO, "fewer-objects", full->name, NULL,
                    "%s has room for %.0f of the usual %s: an ingest takes at most half of what is "
                    "free, and here no more than %s.",
                    full->name, (double)fitting, wanted, room);
        workload->objects = fitting;
    } else {
        status = REFUSE(error,
                        "cannot store %s in %s: an ingest takes at most half of what is free, here "
                        "%s. Free some space, or use %s.",
                        wanted, full->name, room,
                        workload->sizes_from ? "a part of the list or tree"
                        : fitting            ? "fewer --objects"
                                             : "a smaller --object-size");
    }
    free(wanted);
    free(room);
    return status;
}

int peers_fit(struct climb *climb, struct error *error)
{

    for (size_t i = 0; i < climb->peer_count; i++)
        take_share_of_room(climb, &climb->peers[i].offer);
    const unsigned usual =
        MIN(workload_default_workers(climb->cpus.count) * climb->peer_count, MAX_DEFAULT_WORKERS);
    if (fit_workload(climb, error) < 0 ||
        workload_workers(&climb->workload, climb->asked_workers, usual, &climb->workers, error) < 0)
        return -1;
    return socket_allow((size_t)(climb->workers + 1) * climb->peer_count, error);
}

static int greet(struct ingest_peer *peer, const struct address *address, const struct token *token,
                 struct error *error)
{
    peer->session = session_open(address, token, INGEST_SERVICE, error);
    if (!peer->session)
        return -1;
    schema_init(&ingest_offer_schema, &peer->offer);
    return session_receive(peer->session, "offer", &ingest_offer_schema, &peer->offer,
                           3 * SILENCE_SECONDS, error);
}

// The server works inside a directory of ours, so that we can see it gone before we exit.
static int serve_locally(struct climb *climb, struct error *error)
{
    struct server_settings settings = {.listen = {"127.0.0.1", 0},
                                       .directory = climb->workdir.path,
                                       .cpus = climb->job->request.cpus,
                                       .most_seconds = LOCAL_MAX_SECONDS};
    token_make(&settings.token);
    struct address bound;
    if (engine_choose(&climb->engine, climb->result, error) < 0 ||
        workdir_make(&climb->workdir, climb->job->directory, error) < 0)
        return -1;
    climb->server = server_spawn(&settings, &bound, error);
    return climb->server < 0 ? -1 : greet(&climb->peers[0], &bound, &settings.token, error);
}

static int connect_peer(struct climb *climb, struct ingest_peer *peer, struct error *error)
{
    struct address address;
    if (climb->job->directory)
        return serve_locally(climb, error);
    progress_activity("connecting to %s", peer->name);
    if (address_parse(peer->name, DEFAULT_PORT, &address, error) < 0)
        return -1;
    return greet(peer, &address, climb->job->token, error);
}

int peers_connect(struct climb *climb, struct error *error)
{
    const struct ingest_job *job = climb->job;
    for (size_t i = 0; i < climb->peer_count; i++) {
        struct ingest_peer *peer = &climb->peers[i];
        if (connect_peer(climb, peer, error) < 0)
            return -1;
        const bool asks_more = job->reads_back || stage_list_has(&job->stages, STAGE_SHA512);
        if (asks_more && peer->offer.revision < INGEST_REVISION)
            return REFUSE(error,
                          "%s runs an ioceil without --read-back, --layout and sha512. Run the "
                          "same version at both ends.",
                          peer->name);
    }
    return peers_fit(climb, error);
}

void peers_take_leave(const struct climb *climb)
{
    struct error unused;
    struct ingest_request nothing;
    schema_init(&ingest_request_schema, &nothing);
    for (size_t i = 0; i < climb->peer_count; i++) {
        struct session *session = climb->peers[i].session;
        if (session_send(session, "order", &ingest_request_schema, &nothing, &unused) == 0)
            session_receive(session, "ended", NULL, NULL, SILENCE_SECONDS, &unused);
    }
}

void peers_close(struct climb *climb)
{
    for (size_t i = 0; i < climb->peer_count; i++) {
        session_close(climb->peers[i].session);
        climb->peers[i].session = NULL;
    }
    if (climb->server > 0)
        child_end(climb->server);
    climb->server = 0;
    workdir_remove(&climb->workdir, ABANDONED_REMOVAL_SECONDS);
    climb->workdir = (struct workdir){0};
}
