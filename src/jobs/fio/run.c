#include "jobs/fio/run.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "jobs/disk/run.h"
#include "model/json.h"
#include "process/child.h"
#include "process/helper.h"
#include "run/budget.h"
#include "run/engine.h"
#include "topo/placement.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#define UNLIMITED_SECONDS 1e7
#define TRIAL_SECONDS 0.75
#define TRIAL_WARM_UP_SECONDS 0.25
#define MIN_TRIAL_DEPTH 4
// A sync shows no progress, and a job decides for itself how much it leaves for one.
#define SYNC_SILENCE_SECONDS 10
#define SLOWEST_SYNC_RATE 1e6
#define LEAD_NS (20 * NS_PER_MS)
#define GLANCE_MS 5
#define PARTING_SECONDS 5

struct common_start {
    _Atomic size_t ready;
    _Atomic uint64_t at_ns;
    _Atomic bool stop;
};

// What a job's process is given, and gives back.
struct job_call {
    struct fio_run run;
    struct common_start *start;
    size_t first_cpu, jobs;
    uint64_t in_flight; // of all the jobs
    bool stopped, stalled;
    struct blob reply; // a result, as JSON
};

struct workers {
    struct worker_group group;
    struct disk_parameters parameters;
    struct disk_region regions[MAX_WORKERS];
    int cpus[MAX_WORKERS], sqpoll_cpus[MAX_WORKERS];
    bool bounded; // `sync_every` is ours
};

uint64_t fio_threads(const struct fio_load *load)
{
    return load->clones.count * (fio_has_io_uring(load) ? 1 : load->job->depth);
}

int fio_cpus(const struct fio_load *load, struct cpu_list *cpus, struct error *error)
{
    *cpus = fio_session(load)->cpus;
    if (!load->job->cpus)
        return 0;
    struct cpu_list allowed;
    return cpu_list_parse(load->job->cpus, &allowed, error) < 0
               ? -1
               : placement_order(-1, &allowed, cpus, error);
}

double fio_cap(const struct fio_load *load, enum disk_side side)
{
    const struct fio_job *job = load->job;
    if (!(side == DISK_READS ? job->reads : job->writes))
        return 0;
    return (double)job->clones * ((double)job->op_caps[side] +
                                  (double)job->byte_caps[side] / (double)fio_block_bytes(job));
}

static enum durability durability_of(const struct fio_job *job)
{
    if (job->end_fsync)
        return DURABLE_AT_END;
    return job->direct ? DURABLE_AFTER_END : DURABLE_NEVER;
}

static struct disk_parameters parameters_of(const struct fio_run *run)
{
    static struct piece whole_file;
    const struct fio_load *load = run->load;
    const struct fio_job *job = load->job;
    const uint64_t depth =
        run->deeper ? CLAMP(2 * job->depth, MIN_TRIAL_DEPTH, DISK_MAX_DEPTH) : job->depth;
    const bool uring = fio_has_io_uring(load) && (job->engine != FIO_SYNC || run->deeper);
    return (struct disk_parameters){
        .layout = {fio_block_bytes(job), .pieces = {&whole_file, 1}},
        .depth = uring ? (unsigned)depth : 1,
        .write_percent = !job->reads    ? 100
                         : !job->writes ? 0
                                        : 100 - (unsigned)job->read_percent,
        .durability = durability_of(job),
        .sync_every = job->writes ? fio_sync_every(job) : 0,
        .sync_metadata = job->fsync_every > 0,
        .write_flags = job->writes ? job->write_flags : 0,
        .sequential = !job->random,
        .shuffled = !job->no_random_map,
        .forget_on_wrap =
            !job->direct && !job->keeps_cache && !job->writes && fio_first_file(load)->scratch,
        .caps = {fio_cap(load, DISK_READS), fio_cap(load, DISK_WRITES)},
        .uring = uring,
        .polled = job->polled,
    };
}

// Threads that stand in for depth divide their clone's region and work.
static void divide_work(const struct fio_run *run, struct workers *workers)
{
    const struct fio_load *load = run->load;
    const uint64_t parts = fio_threads(load) / load->clones.count;
    struct disk_region *region = workers->regions;
    FOR_EACH (clone, load->clones) {
        const int fd = clone.file->target->session.target.fd;
        descriptor_set_direct(fd, load->job->direct);
        posix_fadvise(fd, 0, 0, load->job->random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
        for (uint64_t part = 0; part < parts; part++) {
            const uint64_t first = clone.blocks / parts * part + MIN(part, clone.blocks % parts);
            const uint64_t blocks = clone.blocks / parts + (part < clone.blocks % parts);
            const uint64_t ops = clone.ops / parts + (part < clone.ops % parts);
            *region++ =
                (struct disk_region){fd, first, blocks, clone.offset, run->deeper ? 0 : ops};
        }
    }
}

// Buffered writes stay as written until the job has its share of the memory budget unsynced.
static void bound_dirty_pages(const struct job_call *call, struct workers *workers)
{
    const struct fio_load *load = call->run.load;
    struct disk_parameters *parameters = &workers->parameters;
    if (!load->job->writes || (load->job->direct && fio_session(load)->target.direct) ||
        parameters->write_flags)
        return;
    const uint64_t block_bytes = parameters->layout.block_bytes;
    const double share =
        fio_session(load)->memory_bytes / (double)(call->jobs * workers->group.workers);
    const uint64_t most = MAX((uint64_t)share / roundup(block_bytes, 4 * KIB), 1);
    const uint64_t own = MIN(parameters->sync_every ? parameters->sync_every : UINT64_MAX,
                             workers->regions[0].blocks);
    workers->bounded = own > most;
    if (workers->bounded)
        parameters->sync_every = most;
    workers->group.dirty_bytes = MIN(own, most) * block_bytes;
}

static int make_workers(const struct job_call *call, struct workers *workers, struct error *error)
{
    const struct fio_load *load = call->run.load;
    const struct fio_job *job = load->job;
    struct cpu_list cpus;
    if (fio_cpus(load, &cpus, error) < 0)
        return -1;
    workers->parameters = parameters_of(&call->run);
    workers->parameters.blocking = disk_must_submit_blocking(fio_session(load), call->in_flight);
    workers->parameters.regions = workers->regions;
    workers->parameters.sqpoll_cpus = job->sqpoll ? workers->sqpoll_cpus : NULL;
    workers->group = (struct worker_group){
        &disk_kernel, &workers->parameters, (unsigned)fio_threads(load), workers->cpus,
        disk_buffer_bytes(fio_block_bytes(job), workers->parameters.depth)};
    for (size_t i = 0; i < workers->group.workers; i++) {
        workers->cpus[i] = cpus.ids[(call->first_cpu + i) % cpus.count];
        workers->sqpoll_cpus[i] = cpus.ids[(call->first_cpu + job->clones + i) % cpus.count];
    }
    divide_work(&call->run, workers);
    bound_dirty_pages(call, workers);
    return 0;
}

static void await_start(const struct measurement *measurement, void *context)
{
    (void)measurement;
    const struct job_call *call = context;
    struct common_start *start = call->start;
    const uint64_t delay_ns = call->run.deeper ? 0 : ns_of(call->run.load->job->delay_seconds);
    start->ready++;
    for (uint64_t now_ns = clock_ns(); !start->stop; now_ns = clock_ns()) {
        const uint64_t at_ns = start->at_ns ? start->at_ns + delay_ns : UINT64_MAX;
        if (now_ns >= at_ns)
            return;
        clock_sleep_until(MIN(at_ns, now_ns + GLANCE_MS * NS_PER_MS));
    }
}

static bool goes_on(void *context, enum phase phase)
{
    (void)phase;
    return !((const struct job_call *)context)->start->stop;
}

static struct window_plan plan_of(struct job_call *call, const struct worker_group *group)
{
    const struct fio_load *load = call->run.load;
    const struct fio_job *job = load->job;
    struct window_plan plan = {
        .warm_up_seconds = call->run.deeper ? TRIAL_WARM_UP_SECONDS : job->ramp_seconds,
        .seconds = call->run.deeper ? TRIAL_SECONDS : job->seconds,
        .headline = true,
        .on_tick = goes_on,
        .context = call,
    };
    // It may end at any moment, so its series starts fine, and coarsens as it fills.
    if (!job->time_based && !call->run.deeper)
        plan.interval_seconds = 0.01;
    if (!(plan.seconds > 0))
        plan.seconds = UNLIMITED_SECONDS;
    if (group->dirty_bytes)
        plan.stall_seconds =
            SYNC_SILENCE_SECONDS + (double)group->dirty_bytes * group->workers / SLOWEST_SYNC_RATE;
    return plan;
}

static struct measurement *new_measurement(const struct fio_load *load,
                                           const struct disk_parameters *parameters)
{
    const struct fio_job *job = load->job;
    const struct disk_load like = {DISK_RAND_MIXED, .block_bytes = fio_block_bytes(job),
                                   .depth = job->depth, .workers = job->clones};
    struct measurement *measurement = disk_measurement_new(fio_session(load), &like);
    struct disk_detail *disk = measurement->disk;
    const bool mixed = job->reads && job->writes;
    measurement->name = text_copy(job->name);
    measurement->direction = mixed        ? DIRECTION_MIXED
                             : job->reads ? DIRECTION_READ
                                          : DIRECTION_WRITE;
    text_set(&measurement->engine, "%s",
             engine_names[parameters->uring ? ENGINE_IO_URING : ENGINE_SYNC]);
    text_set(&measurement->test, "%s", test_names[fio_test(job)]);
    const double caps[] = {job->reads ? parameters->caps[DISK_READS] : INFINITY,
                           job->writes ? parameters->caps[DISK_WRITES] : INFINITY};
    if (caps[DISK_READS] > 0 && caps[DISK_WRITES] > 0)
        measurement->offered_ops_per_second =
            parameters->caps[DISK_READS] + parameters->caps[DISK_WRITES];
    disk->buffered = !job->direct;
    disk->direct_refused &= job->direct;
    disk->polled = job->polled;
    disk->sqpoll = job->sqpoll;
    if (fio_test(job) == TEST_COMMIT)
        disk->commit = fio_first_file(load)->laid_out ? COMMIT_OVERWRITE : COMMIT_APPEND;
    disk->unwritten = job->reads && fio_session(load)->target.written.count == 0 &&
                      !fio_session(load)->target.writable;
    disk->span_bytes = 0;
    FOR_EACH (clone, load->clones)
        disk->span_bytes += (double)(clone.blocks * measurement->block_bytes);
    if (job->filename)
        disk->span_bytes = fmin(disk->span_bytes, (double)fio_first_file(load)->bytes);
    return measurement;
}

static void read_reports(const struct worker_pool *pool, const struct workers *workers,
                         struct fio_run *run, struct measurement *measurement)
{
    const struct disk_parameters *parameters = &workers->parameters;
    disk_read_reports(pool, measurement);
    run->forced_syncs = workers->bounded && measurement->disk->syncs;
    run->covered = !measurement->incomplete && parameters->write_percent == 100 &&
                   (parameters->sequential || parameters->shuffled);
    for (size_t i = 0; i < pool_size(pool); i++) {
        const struct disk_report *report = pool_worker(pool, i)->report;
        run->covered &= report->issued >= workers->regions[i].blocks;
        run->last_sync_seconds = fmax(run->last_sync_seconds, seconds_of(report->last_sync_ns));
    }
}

static int run_job(void *data, struct error *error)
{
    struct job_call *call = data;
    const struct fio_load *load = call->run.load;
    struct disk_session *session = fio_session(load);
    struct workers *workers = alloc_zeroed(1, sizeof *workers);
    if (make_workers(call, workers, error) < 0)
        return -1;
    session->result = result_new("fio");
    window_set_gate(await_start, call);
    const struct window_plan plan = plan_of(call, &workers->group);
    struct measurement *measurement = new_measurement(load, &workers->parameters);
    struct worker_pool *pool =
        disk_run_group(session, &workers->group, !load->job->reads, &plan, measurement);
    if (pool) {
        read_reports(pool, workers, &call->run, measurement);
        result_add(session->result, measurement);
    }
    pool_free(pool);
    // A job that was told to stop has no fault of its own to report.
    if (session->stopped && atomic_exchange(&call->start->stop, true)) {
        schema_free_list(&finding_schema, &session->result->findings);
    } else {
        call->stopped = session->stopped;
        call->stalled = session->target.stalled;
    }
    char *text = schema_to_text(&result_schema, session->result, false);
    call->reply = (struct blob){text, strlen(text)};
    return 0;
}

// Starts the jobs when all are ready, and returns when each has its answer or has had its time.
static void oversee(struct common_start *start, const struct helper *helpers, size_t count,
                    const struct fio_run *first)
{
    struct pollfd *waiting = alloc_zeroed(count, sizeof *waiting);
    for (size_t i = 0; i < count; i++)
        waiting[i] = (struct pollfd){helpers[i].channel, POLLIN, 0};
    uint64_t running_ns = clock_ns();
    for (size_t left = count; left > 0 && seconds_since(running_ns) < PARTING_SECONDS;) {
        poll(waiting, count, GLANCE_MS);
        for (size_t i = 0; i < count; i++) {
            if (waiting[i].fd >= 0 && waiting[i].revents) {
                waiting[i].fd = -1;
                left--;
            }
        }
        if (!start->at_ns && start->ready + count - left >= count) {
            if (!first->deeper)
                window_await_gate(NULL);
            start->at_ns = clock_ns() + LEAD_NS;
        }
        struct error alarm;
        if (!start->stop && budget_alarm(&alarm) && !atomic_exchange(&start->stop, true))
            disk_session_stop(fio_session(first->load), first->load->job->name, &alarm);
        if (interrupt_signal())
            start->stop = true;
        if (!start->stop)
            running_ns = clock_ns();
        progress_tick();
    }
    free(waiting);
}

static struct helper_call helper_call_of(struct job_call *call)
{
    return (struct helper_call){
        run_job, call, sizeof *call, PARTING_SECONDS, .blob = &call->reply, .patient = true};
}

static void take_answer(const struct helper *helper, struct job_call *call, struct fio_run *run)
{
    struct disk_session *session = fio_session(run->load);
    const struct helper_call asked = helper_call_of(call);
    struct error error;
    const enum helper_end end = helper_finish(helper, &asked, &error);
    struct result *own =
        end == HELPER_DONE ? result_parse(call->reply.bytes, call->reply.length, &error) : NULL;
    free(call->reply.bytes);
    session->target.stalled |= call->stalled || end == HELPER_STALLED;
    if (!own) {
        disk_session_stop(session, run->load->job->name, &error);
        return;
    }
    *run = call->run;
    if (own->measurements.count)
        run->measurement = own->measurements.items[--own->measurements.count];
    // A trial that could not be had, for want of memory say, costs only its evidence.
    if (run->deeper && !call->stalled) {
        result_free(own);
        return;
    }
    session->stopped |= call->stopped;
    session->result->complete &= own->complete;
    result_absorb(session->result, own);
}

int fio_run_together(struct fio_run *runs, size_t count, struct error *error)
{
    struct common_start *start = child_shared_memory(sizeof *start, error);
    if (!start)
        return -1;
    struct job_call *calls = alloc_zeroed(count, sizeof *calls);
    struct helper *helpers = alloc_zeroed(count, sizeof *helpers);
    uint64_t in_flight = 0;
    for (size_t i = 0; i < count; i++)
        in_flight += runs[i].load->clones.count * parameters_of(&runs[i]).depth;
    size_t started = 0;
    for (size_t first_cpu = 0; started < count; started++) {
        calls[started] = (struct job_call){runs[started], start, first_cpu, count, in_flight};
        first_cpu += runs[started].load->clones.count;
        const struct helper_call call = helper_call_of(&calls[started]);
        if (helper_start(&helpers[started], &call, error) < 0)
            break;
    }
    if (started < count)
        start->stop = true;
    oversee(start, helpers, started, runs);
    for (size_t i = 0; i < started; i++)
        take_answer(&helpers[i], &calls[i], &runs[i]);
    free(calls);
    free(helpers);
    munmap(start, sizeof *start);
    return started < count ? -1 : 0;
}
