#include "jobs/explain/job.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/explain/explain.h"
#include "diagnose/explain/recorded.h"
#include "diagnose/explain/shapes.h"
#include "jobs/disk/measure.h"
#include "jobs/explain/stage_cost.h"
#include "jobs/net/job.h"
#include "model/gap.h"
#include "observe/process.h"
#include "topo/describe.h"

#define WINDOW_SECONDS 2.0
#define SEARCH_SECONDS 2.0
#define PRICE_SECONDS 1.5
// Fixed depths for a test beside the application, which a search would hold up.
#define SMALL_REQUESTS_BESIDE 16
#define LARGE_REQUESTS_BESIDE 2
// A watched run that moved less than this did not use the disk to speak of.
#define NOTABLE_BYTES 1e5

static struct net_job link_job(const struct explain_job *job, bool receives)
{
    return (struct net_job){.request.seconds = WINDOW_SECONDS,
                            .peer = job->peer,
                            .token = job->token,
                            .reverse = receives};
}

static int check_directory(const char *directory, const char *option, struct error *error)
{
    struct result *scratch = result_new("explain");
    struct disk_session *session = alloc_zeroed(1, sizeof *session);
    const struct disk_mode mode = {.target = {.dry_run = true}};
    int status = disk_session_open(session, directory, &mode, scratch, error);
    if (status == 0 && session->target.kind != TARGET_DIRECTORY)
        status = REFUSE(error, "cannot measure %s: %s takes a directory.", directory, option);
    disk_session_close(session);
    free(session);
    result_free(scratch);
    return status;
}

int explain_job_check(const struct explain_job *job, struct error *error)
{
    if (job->peer) {
        const struct net_job link = link_job(job, false);
        if (net_job_check(&link, error) < 0 || net_job_reach(&link, error) < 0)
            return -1;
    }
    if (job->changes)
        FOR_EACH (change, *job->changes)
            if (change.data && check_directory(change.data, "data=", error) < 0)
                return -1;
    return job->measure && job->data ? check_directory(job->data, "--data", error) : 0;
}

// One disk test that a run lacks.
struct ceiling_request {
    const char *directory, *fallback;
    struct disk_load load;
    bool beside_application;
    bool as_application; // at its shape and depth, for a prediction: no ceiling
};

struct requests {
    LIST(struct ceiling_request) disks;
    bool sends, receives, link_beside_application, stage_costs;
};

static const struct disk_load one_writer_commits = {.test = DISK_COMMIT, .depth = 1, .workers = 1};

static void request_disk(struct requests *requests, struct ceiling_request request)
{
    FOR_EACH (other, requests->disks)
        if (text_equal(other.directory, request.directory) &&
            other.load.test == request.load.test && other.as_application == request.as_application)
            return;
    if (request.directory)
        LIST_PUSH(requests->disks, request);
}

// Whether the verdict has a ceiling of this resource; for a disk, in this direction.
static bool has_ceiling(const struct result *result, const struct verdict *verdict,
                        enum resource resource, enum direction opposite)
{
    FOR_EACH (bound, verdict->gap->bounds) {
        const struct measurement *ceiling = bound_measurement(result, bound);
        if (!ceiling || bound->alternative || ceiling->direction == opposite)
            continue;
        if (ceiling->resource == resource ||
            (ceiling->resource == RESOURCE_INGEST &&
             bound->cause == (resource == RESOURCE_NET ? CAUSE_NETWORK : CAUSE_DISK)))
            return true;
    }
    return false;
}

// Whether its waits for the disk were left undecided, with only figures of other shapes to go by.
static bool lacks_shape(const struct result *result, const struct verdict *verdict,
                        struct access_shape shape)
{
    FOR_EACH (id, verdict->measurements) {
        const struct measurement *cited = result_measurement(result, id);
        if (cited && cited->resource == RESOURCE_DISK &&
            (test_of(cited) == TEST_GIVEN || shape_is_like(shape, cited)))
            return false;
    }
    return verdict->gap->lacks_shape;
}

static struct disk_load load_at_shape(struct access_shape shape, bool writing)
{
    struct disk_load load = {.test = writing ? DISK_SEQ_WRITE : DISK_SEQ_READ};
    if (shape.random)
        load.test = writing ? DISK_RAND_WRITE : DISK_RAND_READ;
    if (shape.request_bytes > 0 && shape.request_bytes < LARGE_REQUEST_BYTES)
        load.block_bytes =
            MAX(UINT64_C(1) << lround(log2(fmax(shape.request_bytes, 1))), SMALLEST_BLOCK);
    return load;
}

// A server whose driver has ended is idle.
static bool is_still_working(const struct recording *recording)
{
    return recording->exit_status < 0 && !recording->stopped &&
           (recording->pid < 0 || process_is_running(recording->pid, &(struct task_status){0}));
}

static void request_for_watched(const struct explain_job *job, const struct result *result,
                                const struct verdict *verdict, const struct recording *recording,
                                struct requests *requests)
{
    const bool running = is_still_working(recording);
    const bool commits = verdict->cause == CAUSE_SYNC;
    for (int writing = 1; writing >= 0; writing--) {
        const double bytes =
            writing ? recorded_written_bytes(recording) : recorded_read_bytes(recording);
        const struct mount_use *mount = recording_main_mount(recording, writing);
        const struct measurement *run = result_measurement(result, recording->measurement);
        const bool headline = run->direction == (writing ? DIRECTION_WRITE : DIRECTION_READ);
        if (!mount ||
            !(headline || (bytes >= NOTABLE_BYTES && recorded_flow_matters(recording, bytes))))
            continue;
        // For commits the ceiling is what the same bytes would get in large batches.
        const struct access_shape shape =
            commits ? (struct access_shape){0} : recorded_shape(recording, writing);
        struct ceiling_request request = {job->data ? job->data : mount->directory,
                                          job->data ? NULL : mount->path,
                                          load_at_shape(shape, writing), running};
        if (!has_ceiling(result, verdict, RESOURCE_DISK,
                         writing ? DIRECTION_READ : DIRECTION_WRITE) ||
            lacks_shape(result, verdict, shape))
            request_disk(requests, request);
        request.load = one_writer_commits;
        if (commits && writing)
            request_disk(requests, request);
    }
    const bool receives = recorded_mostly_receives(recording);
    if (!receives && job->data && !has_ceiling(result, verdict, RESOURCE_DISK, DIRECTION_READ))
        request_disk(requests, (struct ceiling_request){job->data, .load.test = DISK_SEQ_WRITE,
                                                        .beside_application = running});
    if (!has_ceiling(result, verdict, RESOURCE_NET, DIRECTION_MIXED)) {
        *(receives ? &requests->receives : &requests->sends) = true;
        requests->link_beside_application = running;
    }
}

static void request_for_figures(const struct explain_job *job, const struct verdict *verdict,
                                bool reads, struct requests *requests)
{
    struct ceiling_request request = {job->data,
                                      .load.test = reads ? DISK_SEQ_READ : DISK_SEQ_WRITE};
    if (!known(verdict->gap->bytes_per_second))
        request.load.test = reads ? DISK_RAND_READ : DISK_RAND_WRITE;
    request_disk(requests, request);
    request.load = one_writer_commits;
    if (!known(verdict->gap->bytes_per_second) && !reads)
        request_disk(requests, request);
}

static void order_shapes(struct requests *requests, const struct disk_shapes *shapes,
                         const char *directory, const char *fallback)
{
    for (size_t kind = 0; kind < SHAPE_KINDS; kind++) {
        const struct disk_shape *shape = &shapes->kinds[kind];
        const int test = shape->test ? choice_named(disk_test_names, test_names[shape->test]) : -1;
        if (test >= 0)
            request_disk(requests, (struct ceiling_request){
                                       directory,
                                       fallback,
                                       {test, shape->commit, shape->block_bytes, shape->depth, 1},
                                       .as_application = true});
    }
}

// The present mount is tested too if it is here and at rest, and last, to let it come to rest.
static void request_for_changes(const struct explain_job *job, const struct result *result,
                                const struct measurement *run, struct requests *requests)
{
    const struct recording *recording = NULL;
    FOR_EACH (other, result->recordings)
        recording = text_equal(other->measurement, run->id) ? other : recording;
    const struct disk_shapes shapes =
        recording ? shapes_of_recording(recording) : shapes_of_figures(run);
    const bool fresh = recording && job->watched &&
                       recording == result->recordings.items[result->recordings.count - 1];
    FOR_EACH (change, *job->changes) {
        order_shapes(requests, &shapes, change.data, NULL);
        if (change.data && fresh && shapes.mount && shapes.mount->type &&
            !is_still_working(recording))
            order_shapes(requests, &shapes,
                         shapes.mount->directory ? shapes.mount->directory : shapes.mount->path,
                         shapes.mount->path);
    }
}

static struct requests list_requests(const struct explain_job *job, const struct result *result)
{
    struct requests requests = {0};
    const struct recording *fresh =
        job->watched ? result->recordings.items[result->recordings.count - 1] : NULL;
    FOR_EACH (verdict, result->verdicts) {
        const struct measurement *run = result_measurement(result, verdict->measurements.items[0]);
        const bool watched = fresh && text_equal(fresh->measurement, run->id);
        const bool reads = run->direction == DIRECTION_READ;
        requests.stage_costs |= verdict->cause == CAUSE_CPU && (watched || job->measure);
        if (job->changes)
            request_for_changes(job, result, run, &requests);
        if (!job->measure)
            continue;
        if (watched) {
            request_for_watched(job, result, verdict, fresh, &requests);
            continue;
        }
        if (!has_ceiling(result, verdict, RESOURCE_DISK, reads ? DIRECTION_WRITE : DIRECTION_READ))
            request_for_figures(job, verdict, reads, &requests);
        requests.sends |= !has_ceiling(result, verdict, RESOURCE_NET, DIRECTION_MIXED);
    }
    FOR_EACH (measurement, result->measurements)
        requests.stage_costs &= test_of(measurement) != TEST_STAGE_COST;
    return requests;
}

static int measure_directory(const char *directory, const struct ceiling_request *request,
                             struct result *result, struct error *error)
{
    struct disk_session *session = alloc_zeroed(1, sizeof *session);
    struct disk_load load = request->load;
    // A search goes deep enough to hold the application's requests up for seconds.
    if (request->beside_application && !load.depth) {
        load.depth = load.block_bytes || !disk_traits[load.test].sequential ? SMALL_REQUESTS_BESIDE
                                                                            : LARGE_REQUESTS_BESIDE;
        load.workers = 1;
    }
    int status = disk_session_open(session, directory,
                                   &(struct disk_mode){.target.wants_writes = true}, result, error);
    if (status == 0 && !session->stopped)
        status = disk_load_check(session, &load, error);
    if (status == 0 && !session->stopped) {
        const struct disk_options options = {
            request->as_application ? PRICE_SECONDS : WINDOW_SECONDS,
            .search_seconds = SEARCH_SECONDS,
            .scope = request->as_application ? SCOPE_STEP : SCOPE_TOTAL,
            .stage = request->beside_application ? role_names[ROLE_BESIDE_APPLICATION] : NULL};
        progress_expect(disk_measure_seconds(&load, &options));
        disk_measure(session, &load, &options);
    }
    disk_session_close(session);
    free(session);
    return status;
}

static void note_beside(struct result *result, const char *place)
{
    progress_activity("testing %s beside the application, which slows down meanwhile", place);
    result_note(result, SEVERITY_INFO, "beside-application", place,
                "To spare it, give the ceiling by a flag or a saved result.",
                "%s was tested while the application ran, and slowed it down for those seconds.",
                place);
}

static void measure_disk(const struct ceiling_request *request, struct result *result)
{
    struct error error;
    struct error ignored;
    if (request->beside_application)
        note_beside(result, request->directory);
    if (measure_directory(request->directory, request, result, &error) == 0 ||
        (request->fallback && measure_directory(request->fallback, request, result, &ignored) == 0))
        return;
    result_note(result, SEVERITY_WARNING, "not-measured", request->directory,
                "Give a writable directory on that mount with --data, or the ceiling with --disk.",
                "The disk was not measured: %s", error.message);
}

static int measure_link(const struct explain_job *job, const struct requests *requests,
                        bool receives, struct result *result, struct error *error)
{
    struct net_job link = link_job(job, receives);
    link.stage = requests->link_beside_application ? role_names[ROLE_BESIDE_APPLICATION] : NULL;
    if (requests->link_beside_application)
        note_beside(result, job->peer);
    progress_expect(net_job_seconds(&link));
    return net_job_run(&link, result, error);
}

static void measure_stage_costs(struct result *result)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const double cost = stage_cost_ns_per_byte(stage);
        if (!(cost > 0))
            continue;
        struct measurement *measurement =
            explain_add_figure(result, RESOURCE_SYSTEM, test_names[TEST_STAGE_COST]);
        measurement->scope = SCOPE_STEP;
        measurement->stage = text_copy(stage_names[stage]);
        measurement->cpu.ns_per_byte = cost;
        measurement->bytes_per_second = 1e9 / cost;
    }
}

int explain_job_run(const struct explain_job *job, struct result *result, struct error *error)
{
    // What is missing, and at which shape, shows only once there is a first explanation.
    explain_changes(result, job->changes);
    if (interrupt_signal())
        return 0;
    const size_t figures = result->measurements.count;
    struct requests requests = list_requests(job, result);
    if (requests.disks.count > 0 || job->peer)
        describe_machine(result);
    FOR_EACH (request, requests.disks)
        if (!interrupt_signal())
            measure_disk(&request, result);
    free(requests.disks.items);
    int status = 0;
    for (int receives = 0; receives <= 1 && job->peer && status == 0 && !interrupt_signal();
         receives++)
        if (receives ? requests.receives : requests.sends)
            status = measure_link(job, &requests, receives, result, error);
    if (requests.stage_costs)
        measure_stage_costs(result);
    progress_clear();
    if (result->measurements.count > figures)
        explain_changes(result, job->changes);
    return status;
}
