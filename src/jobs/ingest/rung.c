// One rung, against every peer at once.
#include "jobs/ingest/ladder.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/ingest/upload.h"
#include "kernels/object_fetch.h"
#include "kernels/object_store.h"
#include "model/ingest_detail.h"
#include "run/engine.h"

#include <linux/tcp.h>

#define STEP_SECONDS 20.0
#define ABANDON_SECONDS 1.0 // for a receiver's own account of a run that went wrong
#define WHOLE_STALL_SECONDS 20.0
#define WHOLE_MAX_SECONDS 1e7
#define POLL_NS (5 * NS_PER_MS)

struct rung_attempt {
    const struct climb *climb;
    const struct rung *rung;
    struct measurement *measurement;
    int *sockets;
    size_t socket_count;
    struct worker_pool *pool;
    struct window_outcome outcome;
    struct result *reports[OBJECT_MAX_PEERS];
    bool going;
    const struct ingest_peer *lost; // the first whose session failed, with `error`
    struct error *error;
};

static bool check(struct rung_attempt *attempt, const struct ingest_peer *peer, int status,
                  const struct error *error)
{
    if (status < 0 && !attempt->lost) {
        attempt->lost = peer;
        *attempt->error = *error;
    }
    return status == 0;
}

static bool tell_all(struct rung_attempt *attempt, const char *type)
{
    struct error error;
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        const struct ingest_peer *peer = &attempt->climb->peers[i];
        check(attempt, peer, session_send(peer->session, type, NULL, NULL, &error), &error);
    }
    return !attempt->lost;
}

static bool await_all(struct rung_attempt *attempt, const char *type, double seconds)
{
    struct error error;
    for (size_t i = 0; i < attempt->climb->peer_count && !attempt->lost; i++) {
        const struct ingest_peer *peer = &attempt->climb->peers[i];
        check(attempt, peer, session_receive(peer->session, type, NULL, NULL, seconds, &error),
              &error);
    }
    return !attempt->lost;
}

// Returns how many peers have finished, and so have a message waiting.
static size_t pulse_all(struct rung_attempt *attempt)
{
    struct error error;
    size_t finished = 0;
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        const struct ingest_peer *peer = &attempt->climb->peers[i];
        if (!session_waiting(peer->session))
            check(attempt, peer, session_pulse(peer->session, &error), &error);
        finished += session_waiting(peer->session) != NULL;
    }
    return finished;
}

static int send_request(const struct rung_attempt *attempt, size_t peer)
{
    const struct climb *climb = attempt->climb;
    const struct rung *rung = attempt->rung;
    struct ingest_request *request = schema_new(&ingest_request_schema);
    request->workers = climb->workers;
    request->largest_bytes = workload_largest(&climb->workload);
    FOR_EACH (size, climb->workload.sizes)
        request->has_small_objects |= size < STORE_MIN_PIECE_BYTES;
    request->engine = text_copy(engine_names[climb->engine]);
    request->stores = rung->stores;
    request->commits = rung->commits;
    request->keeps = rung->keeps;
    request->reads = rung->reads;
    request->layout = rung->layout ? text_copy(layout_names[rung->layout]) : NULL;
    request->shared = climb->senders > 1;
    for (size_t i = 0; i < rung->stages.count; i++)
        text_list_add(&request->stages, stage_names[rung->stages.items[i]]);
    const double share = rung->sends ? (double)rung->replicas / climb->peer_count : 1;
    if (rung->stores)
        request->most_bytes = fmin(rung->most_bytes * share, climb->peers[peer].offer.room_bytes);
    if (!rung->sends) {
        request->workers = (climb->workers + climb->peer_count - 1) / climb->peer_count;
        request->warm_up_seconds = climb->warm_up_seconds;
        request->seconds = climb->seconds;
        for (size_t i = 0; i < MIN(climb->workload.sizes.count, INGEST_MAX_SIZES); i++)
            LIST_PUSH(request->sizes, (double)workload_size(&climb->workload, i));
    }
    const int status = session_send(climb->peers[peer].session, "order", &ingest_request_schema,
                                    request, attempt->error);
    schema_free(&ingest_request_schema, request);
    return status;
}

static bool set_up(struct rung_attempt *attempt)
{
    const struct climb *climb = attempt->climb;
    struct error *error = attempt->error;
    attempt->sockets = alloc_zeroed((size_t)climb->peer_count * climb->workers, sizeof(int));
    for (size_t i = 0; i < climb->peer_count; i++) {
        struct session *session = climb->peers[i].session;
        if (send_request(attempt, i) < 0 ||
            session_receive(session, "prepared", NULL, NULL, STEP_SECONDS, error) < 0 ||
            (attempt->rung->sends &&
             session_attach(session, SOCK_STREAM, NULL, attempt->sockets + attempt->socket_count,
                            climb->workers, error) < 0)) {
            attempt->lost = &climb->peers[i];
            return false;
        }
        attempt->socket_count += attempt->rung->sends ? climb->workers : 0;
    }
    return await_all(attempt, "ready", STEP_SECONDS);
}

// Not before now, because a run on several hosts may first wait a long time for the others.
static void on_phase(void *context, enum phase phase)
{
    (void)phase;
    struct rung_attempt *attempt = context;
    if (!attempt->going && tell_all(attempt, "go"))
        await_all(attempt, "going", SILENCE_SECONDS);
    attempt->going = true;
}

static bool on_tick(void *context, enum phase phase)
{
    (void)phase;
    struct rung_attempt *attempt = context;
    return !attempt->lost && pulse_all(attempt) == 0 && !attempt->lost;
}

static void ask_tcp(const struct rung_attempt *attempt, struct ingest_detail *detail)
{
    detail->acknowledged_bytes = 0;
    for (size_t i = 0; i < attempt->socket_count; i++) {
        struct tcp_info state = {0};
        socklen_t length = sizeof state;
        const bool told =
            getsockopt(attempt->sockets[i], IPPROTO_TCP, TCP_INFO, &state, &length) == 0 &&
            state.tcpi_bytes_acked > 0;
        const uint64_t delivered =
            attempt->rung->reads ? state.tcpi_bytes_received : state.tcpi_bytes_acked;
        detail->acknowledged_bytes += told ? (double)delivered : NAN;
        if (told)
            detail->round_trip_ns = fmin(detail->round_trip_ns, state.tcpi_min_rtt * 1e3);
    }
    detail->confirmed_bytes = (double)attempt->outcome.whole.bytes * attempt->rung->replicas;
}

static void sum_fetches(const struct worker_pool *pool, struct ingest_detail *detail)
{
    struct histogram *first_byte = alloc_zeroed(1, sizeof *first_byte);
    detail->corrupt_objects = 0;
    for (size_t i = 0; i < pool_size(pool); i++) {
        const struct fetch_report *report = pool_worker(pool, i)->report;
        detail->corrupt_objects += (double)report->corrupt_objects;
        histogram_merge(first_byte, &report->first_byte);
    }
    latency_from_histogram(&detail->first_byte_ns, first_byte);
    free(first_byte);
}

static int send_objects(struct rung_attempt *attempt)
{
    const struct climb *climb = attempt->climb;
    const struct rung *rung = attempt->rung;
    const struct workload *workload = &climb->workload;
    struct object_queue queue = {workload->sizes.items, workload->sizes.count, rung->objects};
    const uint64_t seed = rung->keeps || rung->reads ? climb->seed : random_seed();
    const struct object_send send = {&queue,           &workload->content, seed,
                                     attempt->sockets, climb->peer_count,  rung->replicas,
                                     rung->keeps};
    // A local receiver takes the same CPUs from the front.
    const bool shared = attempt->measurement->ingest->loopback;
    int cpus[INGEST_MAX_WORKERS];
    for (size_t i = 0; i < climb->workers; i++)
        cpus[i] = climb->cpus.ids[(i + (shared ? climb->workers : 0)) % climb->cpus.count];
    const struct worker_group group = {rung->reads ? &object_fetch_kernel : &object_send_kernel,
                                       &send, climb->workers, cpus, OBJECT_SEND_BUFFER_BYTES};
    attempt->pool = pool_start(&group, 1, attempt->error);
    if (!attempt->pool)
        return -1;

    const struct window_plan plan = {
        .warm_up_seconds = rung->whole ? 0 : climb->warm_up_seconds,
        .seconds = rung->whole ? WHOLE_MAX_SECONDS : climb->seconds,
        .stall_seconds = rung->whole ? WHOLE_STALL_SECONDS : 0,
        .headline = true, // with several hosts, each rung starts on all of them together
        .on_phase = on_phase,
        .on_tick = on_tick,
        .context = attempt,
    };
    attempt->outcome = ingest_window_run(attempt->pool, &plan, attempt->measurement);
    ask_tcp(attempt, attempt->measurement->ingest);
    if (rung->reads)
        sum_fetches(attempt->pool, attempt->measurement->ingest);
    return 0;
}

static void await_receivers(struct rung_attempt *attempt)
{
    on_phase(attempt, PHASE_WINDOW);
    while (!attempt->lost && !interrupt_signal() &&
           pulse_all(attempt) < attempt->climb->peer_count) {
        clock_sleep_until(clock_ns() + POLL_NS);
        progress_tick();
    }
}

static void collect_reports(struct rung_attempt *attempt)
{
    const bool healthy =
        attempt->outcome.end == WINDOW_DONE && !attempt->lost && !interrupt_signal();
    const uint64_t deadline_ns =
        clock_ns() + ns_of(healthy ? INGEST_DRAIN_SECONDS + 3 : ABANDON_SECONDS);
    tell_all(attempt, "stop");
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        const struct ingest_peer *peer = &attempt->climb->peers[i];
        if (peer == attempt->lost)
            continue;
        struct error error;
        struct result *report = attempt->reports[i] = schema_new(&result_schema);
        const double seconds = fmax(seconds_of(deadline_ns) - seconds_of(clock_ns()), 0.1);
        int status =
            session_receive(peer->session, "done", &result_schema, report, seconds, &error);
        const struct measurement *first =
            report->measurements.count ? report->measurements.items[0] : NULL;
        if (status == 0 && !(first && first->ingest && first->ingest->receivers.count == 1))
            status =
                FAIL(&error, "cannot read the report of %s. Run the same version at both ends.",
                     peer->name);
        if (status < 0) {
            result_free(report);
            attempt->reports[i] = NULL;
        }
        if (healthy || attempt->outcome.end == WINDOW_FAILED)
            check(attempt, peer, status, &error);
    }
}

// Returns whether a receiver reported a failure.
static bool adopt_findings(const struct rung_attempt *attempt)
{
    bool failed = false;
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        if (!attempt->reports[i])
            continue;
        const char *name = attempt->climb->peers[i].name;
        FOR_EACH (finding, attempt->reports[i]->findings) {
            if (finding->id && finding->message)
                result_note(attempt->climb->result, finding->severity, finding->id, name,
                            finding->advice, "%s: %s", name, finding->message);
            failed |= finding->severity == SEVERITY_FAILURE;
        }
    }
    return failed;
}

// Objects are spread evenly, so the slowest disk sets the pace for all.
static void adopt_disk_figures(const struct rung_attempt *attempt)
{
    struct measurement *slowest = NULL;
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        struct measurement *own =
            attempt->reports[i] ? attempt->reports[i]->measurements.items[0] : NULL;
        if (own && (!slowest || !(own->bytes_per_second >= slowest->bytes_per_second)))
            slowest = own;
    }
    if (!slowest)
        return;
    struct measurement *measurement = attempt->measurement;
    const double peers = attempt->climb->peer_count;
    measurement->started_at = slowest->started_at;
    measurement->seconds = slowest->seconds;
    measurement->bytes = slowest->bytes * peers;
    measurement->ops = slowest->ops * peers;
    measurement->margin = slowest->margin;
    measurement->latency_ns = slowest->latency_ns;
}

static void adopt_figures(const struct rung_attempt *attempt)
{
    struct measurement *measurement = attempt->measurement;
    double settle_seconds = 0;
    for (size_t i = 0; i < attempt->climb->peer_count; i++) {
        if (!attempt->reports[i])
            continue;
        struct ingest_receiver *receiver =
            schema_copy(&ingest_receiver_schema,
                        attempt->reports[i]->measurements.items[0]->ingest->receivers.items[0]);
        text_set(&receiver->peer, "%s", attempt->climb->peers[i].name);
        LIST_PUSH(measurement->ingest->receivers, receiver);
        settle_seconds = fmax(settle_seconds, receiver->settle_seconds);
        if (!measurement->engine)
            measurement->engine = text_copy(receiver->engine);
    }
    // The clock stops when the data is durable. The last sync covers the warm-up too.
    if (attempt->rung->sends)
        measurement->seconds +=
            settle_seconds * measurement->bytes / (double)attempt->outcome.whole.bytes;
    else
        adopt_disk_figures(attempt);
    measurement->bytes_per_second = measurement->bytes / measurement->seconds;
}

// Returns whether the rung went as it should.
static bool judge(const struct rung_attempt *attempt)
{
    struct result *result = attempt->climb->result;
    const char *subject = ingest_subject(attempt->measurement);
    const struct worker *broken =
        attempt->outcome.end == WINDOW_FAILED ? pool_failure(attempt->pool) : NULL;
    if (adopt_findings(attempt) || interrupt_signal())
        return false;
    if (attempt->lost)
        result_note(result, SEVERITY_FAILURE, "peer-lost", attempt->lost->name, NULL, "%s",
                    attempt->error->message);
    else if (broken)
        result_note(result, SEVERITY_FAILURE, "peer-lost", subject,
                    "Check the link, and the server's log.", "%s: %s", subject,
                    broken->error.message);
    else if (attempt->outcome.end == WINDOW_CANCELLED)
        result_note(result, SEVERITY_FAILURE, "peer-lost", subject, "Use fewer --objects.",
                    "%s: a receiver stopped early, at its limit on the length of a run.", subject);
    else if (attempt->outcome.end != WINDOW_DONE)
        result_note(result, SEVERITY_FAILURE, "stalled", subject,
                    "Look for the cause in the receiver's kernel log.",
                    "%s: no more of any object was %s for %s.", subject,
                    attempt->rung->reads ? "read" : "stored",
                    format_seconds(attempt->outcome.silent_seconds).text);
    return !attempt->lost && !broken && attempt->outcome.end == WINDOW_DONE;
}

static int run(struct rung_attempt *attempt)
{
    if (!set_up(attempt)) {
        if (session_lost(attempt->lost->session))
            judge(attempt);
        return -1;
    }
    if (!attempt->rung->sends)
        await_receivers(attempt);
    else if (send_objects(attempt) < 0)
        return -1;
    collect_reports(attempt);
    adopt_figures(attempt);
    attempt->measurement->incomplete = !judge(attempt);
    return attempt->measurement->incomplete
               ? FAIL(attempt->error, "the %s rung did not finish.", attempt->rung->name)
               : 0;
}

int ingest_rung_run(const struct climb *climb, const struct rung *rung,
                    struct measurement *measurement, struct error *error)
{
    struct rung_attempt attempt = {
        .climb = climb, .rung = rung, .measurement = measurement, .error = error};
    const int status = run(&attempt);
    pool_free(attempt.pool);
    socket_abort_all(attempt.sockets, attempt.socket_count);
    free(attempt.sockets);
    for (size_t i = 0; i < climb->peer_count; i++)
        result_free(attempt.reports[i]);
    return status == 0 && await_all(&attempt, "clean", INGEST_REMOVAL_SECONDS + STEP_SECONDS) ? 0
                                                                                              : -1;
}
