#include "jobs/ingest/ladder.h"

#include "base/progress.h"
#include "base/text.h"
#include "diagnose/ingest/ladder.h"
#include "jobs/ingest/rung.h"
#include "jobs/serve/server.h"
#include "model/ingest_detail.h"
#include "process/child.h"
#include "run/engine.h"
#include "run/leftovers.h"
#include "run/workdir.h"
#include "topo/placement.h"

#define DEFAULT_SECONDS 2.0
#define WARM_UP_SHARE 0.2
#define MAX_WARM_UP_SECONDS 1.0
#define LOCAL_MAX_SECONDS (7 * 86400.0)
#define ABANDONED_REMOVAL_SECONDS 2.0
// A small workload is repeated up to this size in a sampled rung, to give the sample some length.
#define MIN_SAMPLE_BYTES (256.0 * MIB)

// What the steps of one ladder share.
struct ingest {
    const struct ingest_job *job;
    struct workload workload; // borrowed, but its count may be lowered
    uint64_t asked_workers;
    struct ingest_peer peers[OBJECT_MAX_PEERS];
    struct cpu_list cpus;
    struct climb climb;
    unsigned replicas;
    double min_sample_bytes;
    char *peer_names;
    struct ladder ladder; // the rungs measured and not yet diagnosed
    struct step *top;
    double floor_seconds; // the least that the whole workload can take, by the rungs so far

    struct workdir workdir; // for a local ingest, like the server
    pid_t server;
};

struct rung_step {
    struct step step;
    struct ingest *ingest;
    struct rung rung;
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

static int connect_peer(struct ingest *ingest, struct ingest_peer *peer, struct error *error)
{
    struct address address;
    if (ingest->job->directory)
        return serve_locally(ingest, error);
    progress_activity("connecting to %s", peer->name);
    if (address_parse(peer->name, DEFAULT_PORT, &address, error) < 0)
        return -1;
    return greet(peer, &address, ingest->job->token, error);
}

static double largest_footprint(const struct ingest *ingest)
{
    return workload_object_footprint(&ingest->workload, workload_largest(&ingest->workload));
}

static void take_share_of_room(struct ingest *ingest, struct ingest_offer *offer)
{
    const double largest = largest_footprint(ingest);
    if (ingest->workload.count_is_ours && largest <= offer->usual_bytes)
        offer->room_bytes = fmin(offer->room_bytes, offer->usual_bytes);
    ingest->min_sample_bytes = fmin(ingest->min_sample_bytes, offer->usual_bytes);
    offer->room_bytes /= ingest->climb.senders;
    offer->room_objects /= ingest->climb.senders;
}

// How many of the first `most` objects the peers have room for, within `most_bytes` for one copy.
// *full is the peer that ran out, if one did.
static uint64_t objects_that_fit(const struct ingest *ingest, unsigned replicas, uint64_t most,
                                 double most_bytes, const struct ingest_peer **full)
{
    double bytes[OBJECT_MAX_PEERS] = {0};
    double objects[OBJECT_MAX_PEERS] = {0};
    for (uint64_t number = 0; number < most; number++) {
        const double footprint =
            workload_object_footprint(&ingest->workload, workload_size(&ingest->workload, number));
        most_bytes -= footprint;
        if (most_bytes < 0)
            return number;
        for (unsigned i = 0; i < replicas; i++) {
            const size_t at = (number + i) % MAX(ingest->climb.peer_count, 1);
            bytes[at] += footprint;
            objects[at] += (double)object_files(ingest->workload.layout);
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
    if (full->offer.room_objects < (double)(workload->objects * object_files(workload->layout)))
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

// Fits the workload to the peers' offers. Before they are connected, only the room of a local
// directory is known.
static int fit_to_offers(struct ingest *ingest, struct error *error)
{
    struct climb *climb = &ingest->climb;
    for (size_t i = 0; i < climb->peer_count; i++)
        take_share_of_room(ingest, &ingest->peers[i].offer);
    const unsigned usual =
        MIN(workload_default_workers(ingest->cpus.count) * climb->peer_count, 64);
    if (fit_workload(ingest, error) < 0 ||
        workload_workers(&ingest->workload, ingest->asked_workers, usual, &climb->workers, error) <
            0)
        return -1;
    return socket_allow((size_t)(climb->workers + 1) * climb->peer_count, error);
}

static double sample_bytes(const struct ingest *ingest)
{
    const double one_each = largest_footprint(ingest) * ingest->climb.workers;
    return CLAMP(workload_footprint(&ingest->workload), ingest->min_sample_bytes,
                 fmax(INGEST_MAX_SAMPLE_BYTES, one_each));
}

static void size_rung(const struct ingest *ingest, struct rung *rung)
{
    const struct ingest_peer *full;
    rung->most_bytes = rung->whole ? workload_footprint(&ingest->workload) : sample_bytes(ingest);
    if (rung->whole)
        rung->objects = ingest->workload.objects;
    else if (rung->stores)
        rung->objects =
            objects_that_fit(ingest, rung->replicas, UINT64_MAX, rung->most_bytes, &full);
    else
        rung->objects = UINT64_MAX;
}

static void describe_rung(const void *data, struct plan *plan)
{
    const struct rung_step *step = data;
    const struct ingest *ingest = step->ingest;
    const struct rung *rung = &step->rung;
    const struct ingest_job *job = ingest->job;
    plan->test = text_copy(rung->name);
    plan->target = text_copy(job->directory ? job->directory : ingest->peer_names);
    if (rung->reads) {
        plan->action = text_copy("read those objects back before they are removed");
        return;
    }
    if (!rung->stores) {
        plan->action =
            text_format("send objects%s and store nothing", job->directory ? " over loopback" : "");
        return;
    }
    const double copies = rung->sends ? rung->replicas : ingest->climb.peer_count;
    plan->space_bytes =
        copies * (rung->whole ? workload_footprint(&ingest->workload)
                              : fmin(sample_bytes(ingest), ingest->peers[0].offer.room_bytes));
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
    measurement->test = text_copy(test_names[rung->reads ? TEST_READ_BACK : TEST_INGEST]);
    measurement->direction = rung->reads    ? DIRECTION_READ
                             : rung->stores ? DIRECTION_WRITE
                                            : DIRECTION_SEND;
    measurement->scope = rung->whole ? SCOPE_TOTAL : SCOPE_STEP;
    measurement->stage = text_copy(rung->name);
    measurement->target = text_copy(ingest->job->directory);
    measurement->peer = text_copy(ingest->peer_names);
    measurement->nodes = ingest->climb.peer_count;
    measurement->replicas = rung->replicas;
    measurement->ingest->layout = rung->layout ? text_copy(layout_names[rung->layout]) : NULL;
    measurement->ingest->sampled = !rung->whole;
    measurement->ingest->loopback = true;
    for (size_t i = 0; i < ingest->climb.peer_count; i++)
        measurement->ingest->loopback &=
            socket_is_loopback(session_socket(ingest->peers[i].session));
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

static int connect_peers(struct ingest *ingest, struct error *error)
{
    const struct ingest_job *job = ingest->job;
    for (size_t i = 0; i < ingest->climb.peer_count; i++) {
        struct ingest_peer *peer = &ingest->peers[i];
        if (connect_peer(ingest, peer, error) < 0)
            return -1;
        const bool asks_more = job->reads_back || stage_list_has(&job->stages, STAGE_SHA512);
        if (asks_more && peer->offer.revision < INGEST_REVISION)
            return REFUSE(error,
                          "%s runs an ioceil without --read-back, --layout and sha512. Run the "
                          "same version at both ends.",
                          peer->name);
    }
    return fit_to_offers(ingest, error);
}

static int measure_rung(struct ingest *ingest, struct rung *rung, struct error *error)
{
    if (rung->whole && !rung->reads && check_duration(ingest, ingest->floor_seconds, error) < 0)
        return -1;
    size_rung(ingest, rung);
    progress_activity("%s rung", rung->name);
    struct measurement *measurement = new_measurement(ingest, rung);
    const int status = ingest_rung_run(&ingest->climb, rung, measurement, error);
    if (status < 0 && !known(measurement->seconds)) {
        schema_free(&measurement_schema, measurement);
        return -1;
    }
    if (!rung->whole)
        measurement_drop_bulk(measurement);
    result_add(ingest->climb.result, measurement);
    if (rung->reads)
        ingest->ladder.read_back = measurement;
    else
        ingest->ladder.rungs[ingest->ladder.count++] = measurement;
    if (measurement->bytes_per_second > 0)
        ingest->floor_seconds = fmax(ingest->floor_seconds, workload_bytes(&ingest->workload) /
                                                                measurement->bytes_per_second);
    ingest->top->seconds = ingest->floor_seconds * ingest->replicas;
    return status;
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

// Diagnoses the rungs that there are, and lets the peers go.
static void end_ladder(struct ingest *ingest)
{
    if (ingest->ladder.count)
        diagnose_ladder(&ingest->ladder, ingest->climb.result);
    ingest->ladder.count = 0;
    for (size_t i = 0; i < ingest->climb.peer_count; i++) {
        session_close(ingest->peers[i].session);
        ingest->peers[i].session = NULL;
    }
    if (ingest->server > 0)
        child_end(ingest->server);
    ingest->server = 0;
    workdir_remove(&ingest->workdir, ABANDONED_REMOVAL_SECONDS);
    ingest->workdir = (struct workdir){0};
}

// The lowest rung connects, and the last one ends the ladder.
static int run_rung(void *data, struct error *error)
{
    struct rung_step *step = data;
    struct ingest *ingest = step->ingest;
    struct result *result = ingest->climb.result;
    if (ingest->ladder.count == 0 && connect_peers(ingest, error) < 0)
        return -1;
    const size_t earlier_failures = failures(result);
    if (measure_rung(ingest, &step->rung, error) < 0) {
        result->complete = false;
        step->step.list->ended = true;
        return failures(result) > earlier_failures ? 0 : -1;
    }
    if (step->rung.whole && !step->rung.keeps) {
        for (size_t i = 0; i < ingest->climb.peer_count; i++)
            take_leave(&ingest->peers[i]);
        end_ladder(ingest);
    }
    return 0;
}

static struct rung_step *add_rung(struct step_list *steps, struct ingest *ingest, struct rung rung,
                                  const char *name)
{
    static const struct step_type type = {sizeof(struct rung_step), describe_rung, run_rung};
    struct rung_step *step =
        steps_add(steps, &type, NULL, ingest->climb.warm_up_seconds + ingest->climb.seconds);
    step->ingest = ingest;
    step->rung = rung;
    step->rung.name = name;
    return step;
}

// OCFL repositories mostly do not sync, so there the commit comes last, and the rung below it is
// the floor without one.
static void add_rungs(struct step_list *steps, struct ingest *ingest)
{
    const struct ingest_job *job = ingest->job;
    const bool ocfl = ingest->workload.layout == LAYOUT_OCFL;
    add_rung(steps, ingest, (struct rung){.sends = true, .replicas = 1}, role_names[RUNG_NETWORK]);
    struct rung rung = {.stores = true, .replicas = 1};
    add_rung(steps, ingest, rung, role_names[RUNG_DISK]);
    rung.sends = true;
    struct rung_step *top = add_rung(steps, ingest, rung, role_names[RUNG_BOTH]);
    rung.commits = !ocfl;
    if (!ocfl)
        top = add_rung(steps, ingest, rung, role_names[RUNG_COMMIT]);
    for (size_t i = 0; i < job->stages.count; i++) {
        rung.stages.items[rung.stages.count++] = job->stages.items[i];
        top = add_rung(steps, ingest, rung, stage_names[job->stages.items[i]]);
    }
    rung.layout = ingest->workload.layout;
    if (ocfl)
        add_rung(steps, ingest, rung, role_names[RUNG_OCFL]);
    rung.replicas = ingest->replicas;
    if (rung.replicas > 1)
        top = add_rung(steps, ingest, rung, role_names[RUNG_REPLICAS]);
    rung.commits = true;
    if (ocfl)
        top = add_rung(steps, ingest, rung, role_names[RUNG_COMMIT]);
    top->rung.whole = true;
    top->rung.keeps = job->reads_back;
    top->step.seconds = NAN;
    ingest->top = &top->step;
    if (!job->reads_back)
        return;
    rung.stores = rung.commits = false;
    rung.reads = rung.whole = true;
    rung.replicas = 1;
    add_rung(steps, ingest, rung, test_names[TEST_READ_BACK])->step.seconds = NAN;
}

static void release(void *state)
{
    struct ingest *ingest = state;
    end_ladder(ingest);
    free(ingest->peer_names);
}

int ladder_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, uint64_t workers, struct error *error)
{
    if (check_peers(job, error) < 0)
        return -1;
    struct ingest *ingest = steps_share(steps, sizeof *ingest, release);
    const double seconds = job->request.seconds > 0 ? job->request.seconds : DEFAULT_SECONDS;
    ingest->job = job;
    ingest->workload = *workload;
    ingest->asked_workers = workers;
    ingest->min_sample_bytes = MIN_SAMPLE_BYTES;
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
        .seed = random_seed(),
        .result = steps->result,
    };
    for (size_t i = 0; i < ingest->climb.peer_count; i++) {
        ingest->peers[i].name = job->directory ? job->directory : job->peers.items[i];
        schema_init(&ingest_offer_schema, &ingest->peers[i].offer);
    }
    if (job->directory)
        leftovers_sweep(job->directory, steps->dry_run, steps->result);
    if (placement_order(-1, &job->request.cpus, &ingest->cpus, error) < 0 ||
        (job->directory && ingest_offer_make(job->directory, &ingest->peers[0].offer, error) < 0) ||
        fit_to_offers(ingest, error) < 0)
        return -1;
    add_rungs(steps, ingest);
    return 0;
}
