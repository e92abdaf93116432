#include "jobs/ingest/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/ingest/ladder.h"
#include "jobs/ingest/rung.h"
#include "jobs/serve/server.h"
#include "model/ingest_detail.h"
#include "model/plan.h"
#include "process/child.h"
#include "run/engine.h"
#include "run/workdir.h"
#include "topo/placement.h"

#define DEFAULT_SECONDS 2.0
#define WARM_UP_SHARE 0.2
#define MAX_WARM_UP_SECONDS 1.0
#define LOCAL_MAX_SECONDS (7 * 86400.0)
#define ABANDONED_REMOVAL_SECONDS 2.0
// A small workload is repeated up to this size in a sampled rung, to give the sample some length.
#define MIN_SAMPLE_BYTES (256.0 * MIB)

struct ingest {
    const struct ingest_job *job;
    struct workload workload;
    struct ingest_peer peers[OBJECT_MAX_PEERS];
    struct cpu_list cpus;
    struct climb climb;
    struct rung rungs[LADDER_MAX_RUNGS];
    size_t rung_count;
    unsigned replicas;
    double least_sample_bytes;
    char *peer_names;

    struct workdir workdir; // for a local ingest, like the server
    pid_t server;
};

static int check_peers(const struct ingest_job *job, struct error *error)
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
static int serve_locally(struct ingest *ingest, struct error *error)
{
    struct server_settings settings = {.listen = {"127.0.0.1", 0},
                                       .directory = ingest->workdir.path,
                                       .cpus = ingest->job->request.cpus,
                                       .most_seconds = LOCAL_MAX_SECONDS};
    token_make(&settings.token);
    struct address bound;
    if (engine_choose(&ingest->climb.engine, ingest->climb.result, error) < 0 ||
        workdir_make(&ingest->workdir, ingest->job->directory, error) < 0)
        return -1;
    ingest->server = server_spawn(&settings, &bound, error);
    return ingest->server < 0 ? -1 : greet(&ingest->peers[0], &bound, &settings.token, error);
}

// A dry run connects to nothing, so it knows the room only of a local directory.
static int meet_peer(struct ingest *ingest, struct ingest_peer *peer, struct error *error)
{
    const struct ingest_job *job = ingest->job;
    struct address address;
    if (job->directory && ingest_offer_make(job->directory, &peer->offer, error) < 0)
        return -1;
    if (job->request.dry_run)
        return 0;
    if (job->directory)
        return serve_locally(ingest, error);
    progress_activity("connecting to %s", peer->name);
    if (address_parse(peer->name, DEFAULT_PORT, &address, error) < 0)
        return -1;
    return greet(peer, &address, job->token, error);
}

static int meet_peers(struct ingest *ingest, struct error *error)
{
    const struct ingest_job *job = ingest->job;
    for (size_t i = 0; i < ingest->climb.peer_count; i++) {
        struct ingest_peer *peer = &ingest->peers[i];
        peer->name = job->directory ? job->directory : job->peers.items[i];
        schema_init(&ingest_offer_schema, &peer->offer);
        if (meet_peer(ingest, peer, error) < 0)
            return -1;
        if (ingest->workload.count_is_ours && (double)object_footprint(workload_largest(
                                                  &ingest->workload)) <= peer->offer.usual_bytes)
            peer->offer.room_bytes = fmin(peer->offer.room_bytes, peer->offer.usual_bytes);
        ingest->least_sample_bytes = fmin(ingest->least_sample_bytes, peer->offer.usual_bytes);
        peer->offer.room_bytes /= ingest->climb.senders;
        peer->offer.room_objects /= ingest->climb.senders;
    }
    return 0;
}

// How many of the first `most` objects the peers have room for, within `most_bytes` for one copy.
// *full is the peer that ran out, if one did.
static uint64_t objects_that_fit(const struct ingest *ingest, unsigned replicas, uint64_t most,
                                 double most_bytes, const struct ingest_peer **full)
{
    double bytes[OBJECT_MAX_PEERS] = {0};
    double objects[OBJECT_MAX_PEERS] = {0};
    for (uint64_t number = 0; number < most; number++) {
        const double footprint = (double)object_footprint(workload_size(&ingest->workload, number));
        most_bytes -= footprint;
        if (most_bytes < 0)
            return number;
        for (unsigned i = 0; i < replicas; i++) {
            const size_t at = (number + i) % ingest->climb.peer_count;
            bytes[at] += footprint;
            objects[at]++;
            *full = &ingest->peers[at];
            if (bytes[at] > (*full)->offer.room_bytes || objects[at] > (*full)->offer.room_objects)
                return number;
        }
    }
    return most;
}

static int fit_workload(struct ingest *ingest, struct error *error)
{
    struct workload *workload = &ingest->workload;
    const struct ingest_peer *full = ingest->peers;
    const uint64_t fitting =
        objects_that_fit(ingest, ingest->replicas, workload->objects, INFINITY, &full);
    if (fitting == workload->objects)
        return 0;
    char *wanted = workload_describe(workload);
    char *room = text_format("%s", format_size(full->offer.room_bytes).text);
    if (full->offer.room_objects < (double)workload->objects)
        text_append(&room, " and %.0f files", full->offer.room_objects);
    int status = 0;
    if (workload->count_is_ours && fitting > 0) {
        result_note(ingest->climb.result, SEVERITY_INFO, "fewer-objects", full->name, NULL,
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

static void add_rung(struct ingest *ingest, struct rung *rung, const char *name)
{
    const struct ingest_peer *full;
    rung->name = name;
    const double footprint = workload_footprint(&ingest->workload);
    const double one_each =
        (double)object_footprint(workload_largest(&ingest->workload)) * ingest->climb.workers;
    rung->most_bytes =
        CLAMP(footprint, ingest->least_sample_bytes, fmax(INGEST_MAX_SAMPLE_BYTES, one_each));
    rung->objects =
        rung->stores ? objects_that_fit(ingest, rung->replicas, UINT64_MAX, rung->most_bytes, &full)
                     : UINT64_MAX;
    ingest->rungs[ingest->rung_count++] = *rung;
}

static void build_ladder(struct ingest *ingest)
{
    const struct stage_list *stages = &ingest->job->stages;
    add_rung(ingest, &(struct rung){.sends = true, .replicas = 1}, role_names[RUNG_NETWORK]);
    struct rung rung = {.stores = true, .replicas = 1};
    add_rung(ingest, &rung, role_names[RUNG_DISK]);
    rung.sends = true;
    add_rung(ingest, &rung, role_names[RUNG_BOTH]);
    rung.commits = true;
    add_rung(ingest, &rung, role_names[RUNG_COMMIT]);
    for (size_t i = 0; i < stages->count; i++) {
        rung.stages.items[rung.stages.count++] = stages->items[i];
        add_rung(ingest, &rung, stage_names[stages->items[i]]);
    }
    rung.replicas = ingest->replicas;
    if (rung.replicas > 1)
        add_rung(ingest, &rung, role_names[RUNG_REPLICAS]);
    struct rung *top = &ingest->rungs[ingest->rung_count - 1];
    top->whole = true;
    top->objects = ingest->workload.objects;
}

static double sample_seconds(const struct ingest *ingest)
{
    return ingest->climb.warm_up_seconds + ingest->climb.seconds;
}

static void plan_rung(const struct ingest *ingest, const struct rung *rung)
{
    const struct ingest_job *job = ingest->job;
    struct plan *plan = schema_append(&plan_schema, &ingest->climb.result->plans);
    plan->test = text_copy(rung->name);
    plan->target = text_copy(job->directory ? job->directory : ingest->peer_names);
    plan->seconds = rung->whole ? NAN : sample_seconds(ingest);
    if (!rung->stores) {
        plan->action =
            text_format("send objects%s and store nothing", job->directory ? " over loopback" : "");
        return;
    }
    const double copies = rung->sends ? rung->replicas : ingest->climb.peer_count;
    plan->space_bytes =
        copies * (rung->whole ? workload_footprint(&ingest->workload)
                              : fmin(rung->most_bytes, ingest->peers[0].offer.room_bytes));
    char *what = rung->whole ? workload_describe(&ingest->workload) : text_copy("a sample");
    plan->action = text_format("%s %s, up to %s, in a new directory, and remove it",
                               rung->sends ? "send and store" : "write", what,
                               format_size(plan->space_bytes).text);
    free(what);
}

static struct measurement *new_measurement(const struct ingest *ingest, const struct rung *rung)
{
    struct measurement *measurement =
        workload_measurement(&ingest->workload, ingest->climb.workers);
    measurement->resource = RESOURCE_INGEST;
    measurement->test = text_copy("ingest");
    measurement->direction = rung->stores ? DIRECTION_WRITE : DIRECTION_SEND;
    measurement->scope = rung->whole ? SCOPE_TOTAL : SCOPE_STEP;
    measurement->stage = text_copy(rung->name);
    measurement->target = text_copy(ingest->job->directory);
    measurement->peer = text_copy(ingest->peer_names);
    measurement->nodes = ingest->climb.peer_count;
    measurement->replicas = rung->replicas;
    measurement->ingest->sampled = !rung->whole;
    measurement->ingest->loopback = true;
    for (size_t i = 0; i < ingest->climb.peer_count; i++) {
        const int fd = session_socket(ingest->peers[i].session);
        const struct endpoint near = endpoint_local(fd);
        const struct endpoint far = endpoint_remote(fd);
        measurement->ingest->loopback &=
            endpoint_is_loopback(&far) || endpoint_same_host(&near, &far);
    }
    for (size_t i = 0; i < rung->stages.count; i++)
        text_list_add(&measurement->ingest->stages, stage_names[rung->stages.items[i]]);
    return measurement;
}

// The whole workload is not begun if a server would cut it off.
static int check_duration(const struct ingest *ingest, double seconds, struct error *error)
{
    for (size_t i = 0; i < ingest->climb.peer_count; i++)
        if (seconds > ingest->peers[i].offer.most_seconds)
            return FAIL(error,
                        "cannot send the whole workload: it would take %s, and %s allows a run %s. "
                        "Use fewer --objects.",
                        format_seconds(seconds).text, ingest->peers[i].name,
                        format_seconds(ingest->peers[i].offer.most_seconds).text);
    return 0;
}

static int climb_ladder(struct ingest *ingest, struct ladder *ladder, struct error *error)
{
    double floor_seconds = 0;
    for (size_t i = 0; i < ingest->rung_count; i++) {
        const struct rung *rung = &ingest->rungs[i];
        if (interrupt_signal())
            return FAIL(error, "interrupted");
        if (rung->whole && check_duration(ingest, floor_seconds, error) < 0)
            return -1;
        progress_activity("%s rung (%zu of %zu)", rung->name, i + 1, ingest->rung_count);
        progress_expect((double)(ingest->rung_count - 1 - i) * sample_seconds(ingest) +
                        floor_seconds * ingest->replicas);
        struct measurement *measurement = new_measurement(ingest, rung);
        const int status = ingest_rung_run(&ingest->climb, rung, measurement, error);
        if (status < 0 && !known(measurement->seconds)) {
            schema_free(&measurement_schema, measurement);
            return -1;
        }
        if (!rung->whole)
            measurement_drop_bulk(measurement);
        ladder->rungs[ladder->count++] = result_add(ingest->climb.result, measurement);
        if (status < 0)
            return -1;
        if (measurement->bytes_per_second > 0)
            floor_seconds = fmax(floor_seconds,
                                 workload_bytes(&ingest->workload) / measurement->bytes_per_second);
    }
    return 0;
}

static size_t failures(const struct result *result)
{
    size_t count = 0;
    FOR_EACH (finding, result->findings)
        count += finding->severity == SEVERITY_FAILURE;
    return count;
}

static void take_leave(const struct ingest_peer *peer)
{
    struct error unused;
    struct ingest_request nothing;
    schema_init(&ingest_request_schema, &nothing);
    if (session_send(peer->session, "order", &ingest_request_schema, &nothing, &unused) == 0)
        session_receive(peer->session, "ended", NULL, NULL, SILENCE_SECONDS, &unused);
}

static int measure(struct ingest *ingest, struct error *error)
{
    struct result *result = ingest->climb.result;
    const size_t earlier_failures = failures(result);
    struct ladder ladder = {0};
    const int status = climb_ladder(ingest, &ladder, error);
    diagnose_ladder(&ladder, result);
    result->complete &= status == 0;
    for (size_t i = 0; status == 0 && i < ingest->climb.peer_count; i++)
        take_leave(&ingest->peers[i]);
    return failures(result) > earlier_failures ? 0 : status;
}

static int prepare(struct ingest *ingest, struct error *error)
{
    const struct ingest_job *job = ingest->job;
    struct climb *climb = &ingest->climb;
    if (check_peers(job, error) < 0 ||
        placement_order(-1, &job->request.cpus, &ingest->cpus, error) < 0 ||
        workload_make(&ingest->workload, &job->workload, error) < 0 ||
        meet_peers(ingest, error) < 0 || fit_workload(ingest, error) < 0)
        return -1;
    const unsigned usual = MIN(workload_usual_workers(ingest->cpus.count) * climb->peer_count, 64);
    if (workload_workers(&ingest->workload, job->request.workers, usual, &climb->workers, error) <
            0 ||
        socket_allow((size_t)(climb->workers + 1) * climb->peer_count, error) < 0)
        return -1;
    build_ladder(ingest);
    return 0;
}

int ingest_job_run(const struct ingest_job *job, struct result *result, struct error *error)
{
    struct ingest *ingest = alloc_zeroed(1, sizeof *ingest);
    const double seconds = job->request.seconds > 0 ? job->request.seconds : DEFAULT_SECONDS;
    ingest->job = job;
    ingest->least_sample_bytes = MIN_SAMPLE_BYTES;
    ingest->replicas = (unsigned)MAX(job->replicas, 1);
    ingest->peer_names = job->directory ? NULL : text_join(&job->peers, ",");
    ingest->climb = (struct climb){
        .peers = ingest->peers,
        .peer_count = (unsigned)MAX(job->peers.count, 1),
        .senders = MAX(job->senders, 1),
        .workload = &ingest->workload,
        .cpus = &ingest->cpus,
        .engine = job->request.engine,
        .warm_up_seconds = fmin(seconds * WARM_UP_SHARE, MAX_WARM_UP_SECONDS),
        .seconds = seconds,
        .result = result,
    };
    int status = prepare(ingest, error);
    for (size_t i = 0; job->request.dry_run && i < ingest->rung_count; i++)
        plan_rung(ingest, &ingest->rungs[i]);
    if (status == 0 && !job->request.dry_run)
        status = measure(ingest, error);

    for (size_t i = 0; i < OBJECT_MAX_PEERS; i++)
        session_close(ingest->peers[i].session);
    if (ingest->server > 0)
        child_end(ingest->server);
    workdir_remove(&ingest->workdir, ABANDONED_REMOVAL_SECONDS);
    workload_free(&ingest->workload);
    free(ingest->peer_names);
    free(ingest);
    return status;
}
