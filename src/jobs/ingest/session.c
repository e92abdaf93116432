// The server's side of an ingest. It stores only in a fresh directory under its own, by names that
// it chooses, and within the room that it offered.
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "jobs/ingest/protocol.h"
#include "jobs/serve/server.h"
#include "kernels/object_serve.h"
#include "kernels/object_store.h"
#include "kernels/ocfl.h"
#include "model/ingest_detail.h"
#include "observe/mount_counters.h"
#include "process/helper.h"
#include "run/engine.h"
#include "run/leftovers.h"
#include "run/shortage.h"
#include "run/workdir.h"
#include "topo/cgroup.h"
#include "topo/device.h"
#include "topo/placement.h"
#include "topo/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define REQUEST_SECONDS (INGEST_REMOVAL_SECONDS + 60) // the client may be waiting for another peer
#define STEP_SECONDS 10.0
#define BACKLOG_SECONDS 2.0
#define MAX_BATCH_BYTES (32.0 * MIB) // of all the workers' unsynced small files
#define ABANDONED_REMOVAL_SECONDS 1.0

struct ingest_service {
    struct session *session;
    const struct server_settings *settings;
    struct ingest_offer offer;
    struct room room;
    struct claim *claim;   // for the objects in `workdir`
    struct result *untold; // findings for the first rung to report
    struct mount *mount;
    struct cpu_list cpus;
    double stored_bytes;
    struct workdir workdir; // of this rung, or of the last if it keeps its objects
};

// One rung.
struct reception {
    struct ingest_service *service;
    const struct ingest_request *request;
    struct result *result;
    struct ingest_task task;
    int sockets[INGEST_MAX_WORKERS], cpus[INGEST_MAX_WORKERS];
    size_t socket_count;
    struct worker_pool *pool;
    uint64_t stopped_ns;
    bool client_gone;
    struct error *error;
};

static int read_request(struct reception *reception, struct error *error)
{
    const struct ingest_service *service = reception->service;
    struct ingest_task *task = &reception->task;
    if (ingest_task_read(task, reception->request, &service->offer, error) < 0 ||
        engine_choose(&task->engine, reception->result, error) < 0)
        return -1;
    task->plan.io_uring = task->engine == ENGINE_IO_URING && !task->reads;
    task->plan.store.direct = !service->mount->memory_backed;
    return 0;
}

static void remove_objects(struct ingest_service *service, double seconds)
{
    workdir_remove(&service->workdir, seconds);
    budget_release(service->claim);
    service->claim = NULL;
}

static int open_directory(void *data, struct error *error)
{
    struct reception *reception = data;
    struct store_settings *store = &reception->task.plan.store;
    store->directory = open(reception->service->workdir.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (store->directory < 0 || (store->layout == LAYOUT_OCFL && !reception->task.reads &&
                                 ocfl_make_root(store->directory) < 0))
        return FAIL(error, "%s", strerror(errno));
    return 0;
}

static int sync_backlog(void *directory, struct error *error)
{
    return syncfs(*(int *)directory) < 0 ? FAIL(error, "%s", strerror(errno)) : 0;
}

// Small files are synced in batches only if what others have left unsynced is soon out of the way.
static bool can_batch(struct reception *reception)
{
    struct store_settings *store = &reception->task.plan.store;
    const bool small = store->layout == LAYOUT_OCFL || reception->request->has_small_objects;
    struct error unused;
    return reception->task.plan.stores && !store->commit && small &&
           helper_call(&(struct helper_call){sync_backlog, &store->directory, 0, BACKLOG_SECONDS},
                       &unused) == HELPER_DONE;
}

// Objects that the server makes up stop when the room is used. Those of a client must all fit, if
// it has said how much they take.
static int claim_room(struct reception *reception, struct error *error)
{
    struct ingest_service *service = reception->service;
    struct object_budget *budget = &reception->task.budget;
    const double stated = reception->request->most_bytes;
    const double wanted = fmin(stated, service->offer.room_bytes);
    const bool elastic = reception->task.plan.queue || !known(stated);
    const double one =
        (double)object_footprint(MIN(reception->request->largest_bytes, OBJECT_MAX_BYTES),
                                 reception->task.plan.store.layout);
    service->claim =
        budget_claim_space(&service->room, elastic ? fmin(one, wanted) : wanted, wanted, error);
    if (service->claim && elastic)
        budget->bytes = (int64_t)budget_claimed(service->claim);
    return service->claim ? 0 : -1;
}

static int enter_directory(struct reception *reception, struct error *error)
{
    struct ingest_service *service = reception->service;
    if (reception->task.reads != (service->workdir.path[0] != '\0'))
        return REFUSE(error,
                      "cannot ingest: only objects that were kept can be read back, and they "
                      "must be. Run the same version at both ends.");
    if (!reception->task.reads &&
        (claim_room(reception, error) < 0 ||
         workdir_make(&service->workdir, service->settings->directory, error) < 0))
        return -1;
    const struct helper_call opening = {open_directory, reception, 0, STEP_SECONDS,
                                        &reception->task.plan.store.directory};
    if (helper_call(&opening, error) != HELPER_DONE) {
        error_prefix(error, "cannot open %s", service->workdir.path);
        return -1;
    }
    if (can_batch(reception))
        reception->task.plan.store.max_batch_bytes =
            (uint64_t)fmin(MAX_BATCH_BYTES, budget_default_memory() / 2) /
            reception->request->workers;
    return 0;
}

static int get_ready(struct reception *reception, struct error *error)
{
    const struct ingest_service *service = reception->service;
    struct object_receive *plan = &reception->task.plan;
    const unsigned workers = (unsigned)reception->request->workers;
    if (read_request(reception, error) < 0)
        return -1;
    const bool reads = reception->task.reads;
    const size_t descriptors = 2 + (plan->store.layout == LAYOUT_OCFL ? OCFL_OWN_FILES : 0);
    if (socket_allow(descriptors * workers, error) < 0 ||
        ((plan->stores || reads) && enter_directory(reception, error) < 0) ||
        session_send(service->session, "prepared", NULL, NULL, error) < 0)
        return -1;
    if (!plan->queue) {
        if (session_accept(service->session, reception->sockets, workers, error) < 0)
            return -1;
        reception->socket_count = workers;
        plan->sockets = reception->sockets;
    }
    for (size_t i = 0; i < workers; i++)
        reception->cpus[i] = service->cpus.ids[i % service->cpus.count];
    const struct worker_group group = {reads ? &object_serve_kernel : &object_receive_kernel,
                                       plan,
                                       workers,
                                       reception->cpus,
                                       reads ? object_serve_buffer_bytes(plan)
                                             : object_receive_buffer_bytes(plan),
                                       .dirty_bytes = plan->store.max_batch_bytes};
    reception->pool = pool_start(&group, 1, error);
    return reception->pool ? session_send(service->session, "ready", NULL, NULL, error) : -1;
}

static void end_connections(const struct reception *reception)
{
    for (size_t i = 0; i < reception->socket_count; i++)
        shutdown(reception->sockets[i], SHUT_RDWR);
}

static void on_phase(void *context, enum phase phase)
{
    if (phase == PHASE_DRAIN)
        end_connections(context);
}

static bool on_tick(void *context, enum phase phase)
{
    (void)phase;
    struct reception *reception = context;
    struct session *session = reception->service->session;
    if (reception->stopped_ns)
        return seconds_since(reception->stopped_ns) < INGEST_DRAIN_SECONDS;
    reception->client_gone = session_pulse(session, reception->error) < 0;
    if (!reception->client_gone && session_waiting(session)) {
        reception->stopped_ns = clock_ns();
        pool_set_phase(reception->pool, PHASE_DRAIN);
        end_connections(reception);
    }
    return !reception->client_gone;
}

static void note_end(const struct reception *reception, const struct window_outcome *outcome)
{
    const struct worker *failed = pool_failure(reception->pool);
    if (failed && shortage_note(reception->result, NULL, "storing", &failed->error))
        return;
    if (failed)
        result_note(reception->result, SEVERITY_FAILURE, "io-error", NULL, NULL, "%s",
                    failed->error.message);
    else if (outcome->end == WINDOW_INTERRUPTED)
        result_note(reception->result, SEVERITY_FAILURE, "peer-lost", NULL, "Start it again.",
                    "the server was told to stop.");
    else if (outcome->end != WINDOW_DONE)
        result_note(reception->result, SEVERITY_FAILURE, "stalled", NULL,
                    "Look for the cause in the receiver's kernel log.",
                    "the disk finished nothing for %s.",
                    format_seconds(outcome->silent_seconds).text);
}

static struct window_plan plan_window(struct reception *reception)
{
    struct window_plan plan = {.on_phase = on_phase, .on_tick = on_tick, .context = reception};
    if (reception->task.plan.queue) {
        plan.warm_up_seconds = reception->request->warm_up_seconds;
        plan.seconds = reception->request->seconds;
    } else {
        // Only the client can tell a stall from having sent nothing.
        plan.seconds = plan.stall_seconds = reception->service->offer.most_seconds;
    }
    return plan;
}

static void describe_throttle(const struct mount *mount, bool reads,
                              struct ingest_receiver *receiver)
{
    struct cgroup_limit_list limits = {0};
    cgroup_limits(0, &limits);
    FOR_EACH (limit, limits) {
        double *lowest = limit->kind == (reads ? LIMIT_READ_BYTES : LIMIT_WRITE_BYTES)
                             ? &receiver->throttle_bytes_per_second
                         : limit->kind == (reads ? LIMIT_READ_OPS : LIMIT_WRITE_OPS)
                             ? &receiver->throttle_ops_per_second
                             : NULL;
        if (!lowest || !limit_binds(limit, mount))
            continue;
        *lowest = fmin(*lowest, limit->value);
        char *amount = limit_describe(limit);
        text_append(&receiver->throttle_rule, "%s%s by %s in %s",
                    receiver->throttle_rule ? ", " : "", amount, limit->rule, limit->cgroup);
        free(amount);
    }
    schema_free_list(&cgroup_limit_schema, &limits);
}

static void describe_store(const struct mount *mount, struct ingest_receiver *receiver)
{
    receiver->device = text_copy(mount->device);
    receiver->file_system = text_copy(mount->type);
    receiver->memory_backed = mount->memory_backed;
    struct device_list devices = {0};
    FOR_EACH (disk, mount->disks)
        device_describe(disk, &devices);
    FOR_EACH (device, devices)
        receiver->write_cache |= text_equal(device->write_cache, "write back");
    schema_free_list(&block_device_schema, &devices);
}

static void describe_work(const struct worker_pool *pool, struct ingest_receiver *receiver)
{
    double busy_ns = 0;
    double stage_ns = 0;
    double commit_ns = 0;
    double layout_ns = 0;
    double read_ns = 0;
    receiver->stored_bytes = receiver->commits = 0;
    for (size_t i = 0; i < pool_size(pool); i++) {
        const struct store_report *report = pool_worker(pool, i)->report;
        receiver->stored_bytes += (double)report->stored_bytes;
        receiver->commits += (double)report->commits;
        receiver->buffered |= report->refused_direct;
        busy_ns += (double)report->busy_ns;
        stage_ns += (double)report->stage_ns;
        commit_ns += (double)report->commit_ns;
        layout_ns += (double)report->layout_ns;
        read_ns += (double)report->read_ns;
    }
    receiver->stage_share = busy_ns > 0 ? fmin(stage_ns / busy_ns, 1) : NAN;
    receiver->commit_share = busy_ns > 0 ? fmin(commit_ns / busy_ns, 1) : NAN;
    receiver->layout_share = layout_ns > 0 ? fmin(layout_ns / busy_ns, 1) : NAN;
    receiver->read_share = read_ns > 0 ? fmin(read_ns / busy_ns, 1) : NAN;
}

// `before` was read when the workers set off.
static void describe_receiver(const struct reception *reception,
                              const struct mount_counters *before, struct ingest_receiver *receiver)
{
    const struct mount *mount = reception->service->mount;
    const bool reads = reception->task.reads;
    const struct mount_counters now = mount_counters_read(mount);
    const struct device_counters moved = mount_counters_since(&now, before).own;
    receiver->device_bytes = reads ? moved.read_bytes : moved.write_bytes;
    receiver->device_writes = reads ? moved.reads : moved.writes;
    receiver->device_flushes = moved.flushes;
    describe_store(mount, receiver);
    describe_throttle(mount, reads, receiver);
    describe_work(reception->pool, receiver);
}

static struct ingest_receiver *receive(struct reception *reception)
{
    struct measurement *measurement =
        result_add(reception->result, schema_new(&measurement_schema));
    measurement->ingest = schema_new(&ingest_detail_schema);
    struct ingest_receiver *receiver =
        schema_append(&ingest_receiver_schema, &measurement->ingest->receivers);

    const struct mount_counters before = mount_counters_read(reception->service->mount);
    const struct window_plan plan = plan_window(reception);
    const struct window_outcome outcome = ingest_window_run(reception->pool, &plan, measurement);
    if (reception->task.plan.stores || reception->task.reads)
        describe_receiver(reception, &before, receiver);
    receiver->engine =
        text_copy(engine_names[reception->task.plan.io_uring ? ENGINE_IO_URING : ENGINE_SYNC]);
    receiver->received_bytes = (double)outcome.whole.bytes;
    receiver->seconds = outcome.whole_seconds;
    receiver->settle_seconds = outcome.settle_seconds;
    receiver->cpu = measurement->cpu;
    receiver->cpu_count = measurement->cpus.count;
    engine_note_shortfalls(pool_shortfalls(reception->pool), reception->result);
    note_end(reception, &outcome);
    return receiver;
}

static int carry_out(struct ingest_service *service, struct reception *reception,
                     struct error *error)
{
    struct session *session = service->session;
    if (get_ready(reception, error) < 0 ||
        session_receive(session, "go", NULL, NULL, service->offer.most_seconds, error) < 0 ||
        session_send(session, "going", NULL, NULL, error) < 0)
        return -1;
    const struct ingest_receiver *receiver = receive(reception);
    service->stored_bytes += reception->task.plan.stores ? receiver->stored_bytes : 0;
    if (!reception->request->shared && server_other_runs() > 0)
        result_note(reception->result, SEVERITY_WARNING, "overlapped", NULL,
                    "Run it again when the server is free.",
                    "another client was using the server at the same time.");
    if (reception->client_gone ||
        session_send(session, "done", &result_schema, reception->result, error) < 0)
        return -1;
    return session_receive(session, "stop", NULL, NULL, service->offer.most_seconds, error);
}

static int serve_rung(struct ingest_service *service, const struct ingest_request *request,
                      struct error *error)
{
    struct reception *reception = alloc_zeroed(1, sizeof *reception);
    reception->service = service;
    reception->request = request;
    reception->error = error;
    reception->result = service->untold ? service->untold : result_new("ingest");
    service->untold = NULL;
    reception->task.plan.store.directory = -1;
    const int status = carry_out(service, reception, error);

    pool_free(reception->pool);
    socket_abort_all(reception->sockets, reception->socket_count);
    if (reception->task.plan.store.directory >= 0)
        close(reception->task.plan.store.directory);
    if (status == 0 && !request->keeps)
        remove_objects(service, INGEST_REMOVAL_SECONDS);
    result_free(reception->result);
    free(reception);
    return status < 0 ? -1 : session_send(service->session, "clean", NULL, NULL, error);
}

static int open_service(struct ingest_service *service, struct error *error)
{
    const struct server_settings *settings = service->settings;
    if (!settings->directory)
        return REFUSE(error, "cannot ingest: this server has no directory to store in. Start it "
                             "with `ioceil serve --dir DIR`.");
    service->offer.most_seconds = settings->most_seconds;
    service->untold = result_new("ingest");
    leftovers_sweep(settings->directory, false, service->untold);
    if (ingest_offer_room(settings->directory, &service->offer, &service->room, error) < 0)
        return -1;
    service->mount = volume_of(settings->directory, error);
    if (!service->mount ||
        placement_order(service->mount->node, &settings->cpus, &service->cpus, error) < 0)
        return -1;
    return session_send(service->session, "offer", &ingest_offer_schema, &service->offer, error);
}

int ingest_session(struct session *session, const struct server_settings *settings,
                   struct error *error)
{
    struct ingest_service service = {.session = session, .settings = settings};
    int status = open_service(&service, error);
    for (bool more = true; more && status == 0;) {
        struct ingest_request *request = schema_new(&ingest_request_schema);
        status = session_receive(session, "order", &ingest_request_schema, request, REQUEST_SECONDS,
                                 error);
        more = request->workers > 0;
        if (status == 0 && more)
            status = serve_rung(&service, request, error);
        schema_free(&ingest_request_schema, request);
    }
    remove_objects(&service, ABANDONED_REMOVAL_SECONDS);
    schema_free(&mount_schema, service.mount);
    result_free(service.untold);
    if (status < 0)
        return -1;
    server_run_ended("stored and removed %s", format_bytes(service.stored_bytes).text);
    return session_send(session, "ended", NULL, NULL, error);
}
