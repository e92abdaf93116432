#include "jobs/explain/traced.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/explain/thread.h"
#include "topo/device.h"

#include <stdio.h>

#define READ_PERIOD_NS (125 * NS_PER_MS)
#define MAX_THREAD_NAMES 500

// All the threads of one name.
struct thread_sum {
    char name[16];
    double count, seconds, running_seconds, runnable_seconds, wakeups;
    double wait_seconds[WAIT_KINDS];
};

int traced_open(struct traced *traced, enum trace_mode mode, struct file_scan *files,
                struct wait_log *log, struct error *error)
{
    *traced = (struct traced){.files = files, .log = log};
    if (tracer_open(mode, TRACE_EVERYTHING, &traced->tracer, error) < 0)
        return -1;
    if (!traced->tracer && mode == TRACE_AUTO)
        files->recording->untraced = text_copy(error->message);
    return 0;
}

// Finds the mount. `path` is room for a name that is known only from the root of that mount.
static struct wait_site site_of(struct traced *traced, const struct traced_wait *wait, char **path)
{
    struct wait_site site = wait->site;
    const struct mount_use *mount = NULL;
    if (wait->device)
        mount = files_mount_of(traced->files, wait->device);
    if (!mount && site.where && site.where[0] == '/' && !wait->in_mount)
        mount = files_mount_of_path(traced->files, site.where);
    site.mount = mount ? mount->path : NULL;
    if (wait->in_mount && site.mount && !text_equal(site.mount, "/"))
        site.where = *path = text_format("%s%s", site.mount, site.where);
    return site;
}

static void take_instant(void *context, const struct traced_instant *instant)
{
    struct traced *traced = context;
    if (instant->at_ns < traced->start_ns)
        return;
    struct text_list paths = {0};
    traced->instant.count = 0;
    for (const struct chain_end *end = instant->ends; end < instant->ends + instant->count; end++) {
        char *own = NULL, *queued = NULL;
        LIST_PUSH(traced->instant, {site_of(traced, &end->wait, &own), end->unended, end->waiters,
                                    site_of(traced, &end->queue, &queued)});
        if (own)
            LIST_PUSH(paths, own);
        if (queued)
            LIST_PUSH(paths, queued);
    }
    const size_t present = traced->log->interval;
    traced->log->interval = recording_interval_at(traced->files->recording,
                                                  seconds_of(instant->at_ns - traced->start_ns));
    wait_log_instant(traced->log, traced->instant.items, traced->instant.count, instant->seconds);
    traced->log->interval = present;
    text_list_free(&paths);
}

// NULL once there are too many names.
static struct thread_sum *threads_named(struct traced *traced, const char *name)
{
    if (traced->threads.count >= MAX_THREAD_NAMES)
        return NULL;
    const size_t at = text_map_place(&traced->names, name);
    if (at == traced->threads.count) {
        LIST_PUSH(traced->threads, {{0}});
        snprintf(traced->threads.items[at].name, sizeof traced->threads.items[at].name, "%s", name);
    }
    return &traced->threads.items[at];
}

static void take_waits(void *context, const struct traced_waits *waits)
{
    struct traced *traced = context;
    char *path = NULL;
    const struct wait_site site = site_of(traced, &waits->wait, &path);
    wait_log_add(traced->log, &site, waits->seconds, waits->calls);
    free(path);
    struct thread_sum *sum = threads_named(traced, site.group);
    if (sum)
        sum->wait_seconds[site.kind] += waits->seconds;
}

static void take_thread(void *context, const struct traced_thread *thread)
{
    struct traced *traced = context;
    char *name = (char *)thread->name;
    if (thread->running_seconds > 0)
        wait_log_add(traced->log, &(struct wait_site){name, WAIT_CPU}, thread->running_seconds, 0);
    if (thread->runnable_seconds > 0)
        wait_log_add(traced->log, &(struct wait_site){name, WAIT_RUN_QUEUE},
                     thread->runnable_seconds, 0);
    struct thread_sum *sum = threads_named(traced, name);
    if (!sum)
        return;
    sum->count++;
    sum->seconds += thread->seconds;
    sum->running_seconds += thread->running_seconds;
    sum->runnable_seconds += thread->runnable_seconds;
    sum->wakeups += (double)thread->wakeups;
}

static void add_requests(struct traced *traced, const struct traced_io *row)
{
    size_t at = 0;
    while (at < traced->devices.count && traced->devices.items[at].device != row->device)
        at++;
    if (at == traced->devices.count)
        LIST_PUSH(traced->devices, {.device = row->device});
    struct traced_io *sum = &traced->devices.items[at];
    sum->reads += row->reads;
    sum->read_bytes += row->read_bytes;
    sum->writes += row->writes;
    sum->write_bytes += row->write_bytes;
    sum->flushes += row->flushes;
    sum->request_seconds += row->request_seconds;
}

void traced_read(struct traced *traced, uint64_t start_ns, bool last)
{
    if (!traced->tracer || (!last && clock_ns() < traced->read_ns + READ_PERIOD_NS))
        return;
    traced->start_ns = start_ns;
    traced->read_ns = clock_ns();
    tracer_read(traced->tracer,
                &(struct trace_reader){traced, take_instant, take_waits, take_thread}, last);
    struct traced_io_list rows = {0};
    tracer_io(traced->tracer, &rows);
    for (size_t i = 0; i < rows.count; i++)
        add_requests(traced, &rows.items[i]);
    free(rows.items);
}

static void record_requests(const struct traced *traced, struct device_use *device)
{
    struct traced_io own = {0};
    FOR_EACH (row, traced->devices) {
        char *name = device_named_by_number(row.device);
        if (text_equal(name, device->name))
            own = row;
        free(name);
    }
    device->own_reads = (double)own.reads;
    device->own_read_bytes = (double)own.read_bytes;
    device->own_writes = (double)own.writes;
    device->own_write_bytes = (double)own.write_bytes;
    device->own_flushes = (double)own.flushes;
    device->own_seconds = own.request_seconds;
}

// What the tracer saw of these threads, less those that the sampler has recorded.
static void record_unsampled(struct recording *recording, struct thread_sum sum)
{
    const double all_blocked = sum.seconds - sum.running_seconds - sum.runnable_seconds;
    FOR_EACH (sampled, recording->threads) {
        if (!text_equal(sampled->name, sum.name))
            continue;
        sum.count -= (double)sampled->count;
        sum.seconds -= sampled->seconds;
        sum.running_seconds -= sampled->running_seconds;
        sum.runnable_seconds -= sampled->waiting_seconds;
        sum.wakeups -= sampled->wakeups;
    }
    if (sum.count < 1 || sum.seconds <= 0)
        return;
    struct thread_record *record = schema_append(&thread_record_schema, &recording->threads);
    const double running = CLAMP(sum.running_seconds, 0, sum.seconds);
    const double waiting = CLAMP(sum.runnable_seconds, 0, sum.seconds - running);
    *record = (struct thread_record){.pid = -1,
                                     .tid = -1,
                                     .name = text_as_utf8(sum.name),
                                     .count = (uint64_t)sum.count,
                                     .seconds = sum.seconds,
                                     .running_seconds = running,
                                     .waiting_seconds = waiting,
                                     .blocked_seconds = sum.seconds - running - waiting,
                                     .wakeups = fmax(sum.wakeups, 0)};
    for (enum wait_kind kind = 0; kind < WAIT_KINDS && all_blocked > 0; kind++) {
        if (sum.wait_seconds[kind] <= 0)
            continue;
        struct thread_wait *wait = schema_append(&thread_wait_schema, &record->waits);
        wait->kind = kind;
        wait->seconds = record->blocked_seconds * fmin(sum.wait_seconds[kind] / all_blocked, 1);
    }
}

static struct tracing *record_totals(const struct trace_totals *totals,
                                     const struct recording *recording)
{
    struct tracing *tracing = schema_new(&tracing_schema);
    *tracing = (struct tracing){
        .events = totals->own_events,
        .dropped = totals->dropped,
        .cost_share = totals->own_cpu_seconds / fmax(recording->seconds, recording->cpu_seconds),
        .machine_cost_share = totals->cpu_seconds / recording->seconds,
        .paused_share = totals->paused_seconds / recording->seconds,
        .processes = totals->processes,
        .calls = totals->calls,
        .commits = totals->commits,
        .creates = totals->creates,
        .opens = totals->opens,
        .name_changes = totals->name_changes,
        .accepts = totals->accepts,
    };
    return tracing;
}

void traced_finish(struct traced *traced)
{
    if (!traced->tracer)
        return;
    struct recording *recording = traced->files->recording;
    const struct trace_totals totals = tracer_totals(traced->tracer);
    tracer_close(traced->tracer);
    recording->tracing = record_totals(&totals, recording);
    FOR_EACH (device, recording->devices)
        record_requests(traced, device);
    FOR_EACH (sum, traced->threads)
        if (totals.paused_seconds == 0) // a pause counts each thread anew
            record_unsampled(recording, sum);
    threads_sort(recording);
    free(traced->instant.items);
    free(traced->devices.items);
    free(traced->threads.items);
    text_map_free(&traced->names);
}
