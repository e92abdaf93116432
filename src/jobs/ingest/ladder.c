// The rungs of a ladder, as steps.
#include "jobs/ingest/ladder.h"

#include "base/progress.h"
#include "base/text.h"
#include "model/ingest_detail.h"
#include "run/leftovers.h"
#include "topo/placement.h"

#define DEFAULT_SECONDS 2.0
#define WARM_UP_SHARE 0.2
#define MAX_WARM_UP_SECONDS 1.0
// A small workload is repeated up to this size in a sampled rung, to give the sample some length.
#define MIN_SAMPLE_BYTES (256.0 * MIB)

struct rung_step {
    struct step step;
    struct climb *climb;
    struct rung rung;
};

static double sample_bytes(const struct climb *climb)
{
    const double one_each = workload_largest_footprint(&climb->workload) * climb->workers;
    return CLAMP(workload_footprint(&climb->workload), climb->min_sample_bytes,
                 fmax(INGEST_MAX_SAMPLE_BYTES, one_each));
}

static void size_rung(const struct climb *climb, struct rung *rung)
{
    const struct ingest_peer *full;
    rung->most_bytes = rung->whole ? workload_footprint(&climb->workload) : sample_bytes(climb);
    if (rung->whole)
        rung->objects = climb->workload.objects;
    else if (rung->stores)
        rung->objects =
            peers_objects_that_fit(climb, rung->replicas, UINT64_MAX, rung->most_bytes, &full);
    else
        rung->objects = UINT64_MAX;
}

static void describe_rung(const void *data, struct plan *plan)
{
    const struct rung_step *step = data;
    const struct climb *climb = step->climb;
    const struct rung *rung = &step->rung;
    const struct ingest_job *job = climb->job;
    plan->test = text_copy(rung->name);
    plan->target = text_copy(job->directory ? job->directory : climb->peer_names);
    if (rung->reads) {
        plan->action = text_copy("read those objects back before they are removed");
        return;
    }
    if (!rung->stores) {
        plan->action =
            text_format("send objects%s and store nothing", job->directory ? " over loopback" : "");
        return;
    }
    const double copies = rung->sends ? rung->replicas : climb->peer_count;
    plan->space_bytes =
        copies * (rung->whole ? workload_footprint(&climb->workload)
                              : fmin(sample_bytes(climb), climb->peers[0].offer.room_bytes));
    char *what = rung->whole ? workload_describe(&climb->workload) : text_copy("a sample");
    plan->action = text_format("%s %s, up to %s, in a new directory, and remove it",
                               rung->sends ? "send and store" : "write", what,
                               format_size(plan->space_bytes).text);
    free(what);
}

static struct measurement *new_measurement(const struct climb *climb, const struct rung *rung)
{
    struct measurement *measurement = workload_measurement(&climb->workload, climb->workers);
    measurement->resource = RESOURCE_INGEST;
    measurement->test = text_copy(test_names[rung->reads ? TEST_READ_BACK : TEST_INGEST]);
    measurement->direction = rung->reads    ? DIRECTION_READ
                             : rung->stores ? DIRECTION_WRITE
                                            : DIRECTION_SEND;
    measurement->scope = rung->whole ? SCOPE_TOTAL : SCOPE_STEP;
    measurement->stage = text_copy(rung->name);
    measurement->target = text_copy(climb->job->directory);
    measurement->peer = text_copy(climb->peer_names);
    measurement->nodes = climb->peer_count;
    measurement->replicas = rung->replicas;
    measurement->ingest->layout = rung->layout ? text_copy(layout_names[rung->layout]) : NULL;
    measurement->ingest->sampled = !rung->whole;
    measurement->ingest->loopback = true;
    for (size_t i = 0; i < climb->peer_count; i++)
        measurement->ingest->loopback &=
            socket_is_loopback(session_socket(climb->peers[i].session));
    for (size_t i = 0; i < rung->stages.count; i++)
        text_list_add(&measurement->ingest->stages, stage_names[rung->stages.items[i]]);
    return measurement;
}

// The whole workload is not begun if a server would cut it off.
static int check_duration(const struct climb *climb, double seconds, struct error *error)
{
    for (size_t i = 0; i < climb->peer_count; i++)
        if (seconds > climb->peers[i].offer.most_seconds)
            return FAIL(error,
                        "cannot send the whole workload: it would take %s, and %s allows a run %s. "
                        "Use fewer --objects.",
                        format_seconds(seconds).text, climb->peers[i].name,
                        format_seconds(climb->peers[i].offer.most_seconds).text);
    return 0;
}

static int measure_rung(struct climb *climb, struct rung *rung, struct error *error)
{
    if (rung->whole && !rung->reads && check_duration(climb, climb->floor_seconds, error) < 0)
        return -1;
    size_rung(climb, rung);
    progress_activity("%s rung", rung->name);
    struct measurement *measurement = new_measurement(climb, rung);
    const int status = ingest_rung_run(climb, rung, measurement, error);
    if (status < 0 && !known(measurement->seconds)) {
        schema_free(&measurement_schema, measurement);
        return -1;
    }
    if (!rung->whole)
        measurement_drop_bulk(measurement);
    result_add(climb->result, measurement);
    if (rung->reads)
        climb->ladder.read_back = measurement;
    else
        climb->ladder.rungs[climb->ladder.count++] = measurement;
    if (measurement->bytes_per_second > 0)
        climb->floor_seconds = fmax(climb->floor_seconds, workload_bytes(&climb->workload) /
                                                              measurement->bytes_per_second);
    climb->top->seconds = climb->floor_seconds * climb->replicas;
    return status;
}

static size_t failures(const struct result *result)
{
    size_t count = 0;
    FOR_EACH (finding, result->findings)
        count += finding->severity == SEVERITY_FAILURE;
    return count;
}

// Diagnoses the rungs that there are, and lets the peers go.
static void end_ladder(struct climb *climb)
{
    diagnose_ladder(&climb->ladder, climb->result);
    climb->ladder.count = 0;
    peers_close(climb);
}

// The lowest rung connects, and the last one ends the ladder.
static int run_rung(void *data, struct error *error)
{
    struct rung_step *step = data;
    struct climb *climb = step->climb;
    struct result *result = climb->result;
    if (climb->ladder.count == 0 && peers_connect(climb, error) < 0)
        return -1;
    const size_t earlier_failures = failures(result);
    if (measure_rung(climb, &step->rung, error) < 0) {
        result->complete = false;
        step->step.list->ended = true;
        return failures(result) > earlier_failures ? 0 : -1;
    }
    if (step->rung.whole && !step->rung.keeps) {
        peers_take_leave(climb);
        end_ladder(climb);
    }
    return 0;
}

static struct rung_step *add_rung(struct step_list *steps, struct climb *climb, struct rung rung,
                                  const char *name)
{
    static const struct step_type type = {sizeof(struct rung_step), describe_rung, run_rung};
    struct rung_step *step = steps_add(steps, &type, NULL, climb->warm_up_seconds + climb->seconds);
    step->climb = climb;
    step->rung = rung;
    step->rung.name = name;
    return step;
}

// OCFL repositories mostly do not sync, so there the commit comes last, and the rung below it is
// the floor without one.
static void add_rungs(struct step_list *steps, struct climb *climb)
{
    const struct ingest_job *job = climb->job;
    const bool ocfl = climb->workload.layout == LAYOUT_OCFL;
    add_rung(steps, climb, (struct rung){.sends = true, .replicas = 1}, role_names[RUNG_NETWORK]);
    struct rung rung = {.stores = true, .replicas = 1};
    add_rung(steps, climb, rung, role_names[RUNG_DISK]);
    rung.sends = true;
    struct rung_step *top = add_rung(steps, climb, rung, role_names[RUNG_BOTH]);
    rung.commits = !ocfl;
    if (!ocfl)
        top = add_rung(steps, climb, rung, role_names[RUNG_COMMIT]);
    for (size_t i = 0; i < job->stages.count; i++) {
        rung.stages.items[rung.stages.count++] = job->stages.items[i];
        top = add_rung(steps, climb, rung, stage_names[job->stages.items[i]]);
    }
    rung.layout = climb->workload.layout;
    if (ocfl)
        add_rung(steps, climb, rung, role_names[RUNG_OCFL]);
    rung.replicas = climb->replicas;
    if (rung.replicas > 1)
        top = add_rung(steps, climb, rung, role_names[RUNG_REPLICAS]);
    rung.commits = true;
    if (ocfl)
        top = add_rung(steps, climb, rung, role_names[RUNG_COMMIT]);
    top->rung.whole = true;
    top->rung.keeps = job->reads_back;
    top->step.seconds = NAN;
    climb->top = &top->step;
    if (!job->reads_back)
        return;
    rung.stores = rung.commits = false;
    rung.reads = rung.whole = true;
    rung.replicas = 1;
    add_rung(steps, climb, rung, test_names[TEST_READ_BACK])->step.seconds = NAN;
}

static void release(void *state)
{
    struct climb *climb = state;
    end_ladder(climb);
    free(climb->peer_names);
}

int ladder_add(struct step_list *steps, const struct ingest_job *job,
               const struct workload *workload, uint64_t workers, struct error *error)
{
    if (peers_check(job, error) < 0)
        return -1;
    struct climb *climb = steps_share(steps, sizeof *climb, release);
    const double seconds = job->request.seconds > 0 ? job->request.seconds : DEFAULT_SECONDS;
    *climb = (struct climb){
        .job = job,
        .result = steps->result,
        .workload = *workload,
        .engine = job->request.engine,
        .asked_workers = workers,
        .senders = MAX(job->senders, 1),
        .replicas = (unsigned)MAX(job->replicas, 1),
        .seed = random_seed(),
        .warm_up_seconds = fmin(seconds * WARM_UP_SHARE, MAX_WARM_UP_SECONDS),
        .seconds = seconds,
        .min_sample_bytes = MIN_SAMPLE_BYTES,
        .peer_count = (unsigned)MAX(job->peers.count, 1),
        .peer_names = job->directory ? NULL : text_join(&job->peers, ","),
    };
    for (size_t i = 0; i < climb->peer_count; i++) {
        climb->peers[i].name = job->directory ? job->directory : job->peers.items[i];
        schema_init(&ingest_offer_schema, &climb->peers[i].offer);
    }
    if (job->directory)
        leftovers_sweep(job->directory, steps->dry_run, steps->result);
    if (placement_order(-1, &job->request.cpus, &climb->cpus, error) < 0 ||
        (job->directory && ingest_offer_make(job->directory, &climb->peers[0].offer, error) < 0) ||
        peers_fit(climb, error) < 0)
        return -1;
    add_rungs(steps, climb);
    return 0;
}
