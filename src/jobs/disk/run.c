#include "jobs/disk/run.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/disk/working_set.h"
#include "observe/cgroup_usage.h"
#include "observe/layer_threads.h"
#include "observe/mount_counters.h"
#include "observe/process.h"
#include "observe/provider_limits.h"
#include "run/engine.h"

#include <unistd.h>

#define BACKLOG_SECONDS 60 // that a request may wait behind what a write cache holds
#define PAUSE_WORTH_TELLING 1.0

struct device_reading {
    struct mount_counters mount;
    struct device_counters whole_device, disks;
    struct limit_usage cost;
    double process_read_bytes, process_write_bytes;
};

static const struct cgroup_limit *cost_rule(const struct disk_detail *disk)
{
    FOR_EACH (rule, disk->rules)
        if (rule->kind == LIMIT_IO_COST)
            return rule;
    return NULL;
}

static struct device_reading take_reading(const struct mount *mount, const struct worker_pool *pool,
                                          const struct disk_detail *disk)
{
    const struct cgroup_limit *cost = cost_rule(disk);
    char *directory = cost ? cgroup_limit_directory(0, cost) : NULL;
    // FUSE's reads are charged to its program, and NFS's readahead on some kernels to nobody.
    const bool charged = !mount_is_fuse(mount) && !(mount->network && disk->buffered);
    const struct task_io io = task_io_read(pool_pid(pool), 0);
    const struct device_reading reading = {mount_counters_read(mount),
                                           device_counters_read(&mount->queues),
                                           device_counters_read(&mount->disks),
                                           directory ? cgroup_limit_usage(directory, cost)
                                                     : (struct limit_usage){NAN, NAN, NAN},
                                           charged ? io.read_bytes : NAN,
                                           charged && disk->buffered ? io.write_bytes : NAN};
    free(directory);
    return reading;
}

static enum direction direction_of(unsigned write_percent)
{
    if (write_percent == 0)
        return DIRECTION_READ;
    return write_percent == 100 ? DIRECTION_WRITE : DIRECTION_MIXED;
}

struct measurement *disk_measurement_new(const struct disk_session *session,
                                         const struct disk_load *load)
{
    const struct disk_mode *mode = &session->mode;
    const struct target *target = &session->target;
    struct measurement *measurement = schema_new(&measurement_schema);
    measurement->resource = RESOURCE_DISK;
    measurement->test = text_copy(disk_test_names[load->test]);
    measurement->direction = direction_of(disk_write_percent(load));
    measurement->target = text_copy(target->path);
    measurement->engine = text_copy(engine_names[disk_load_engine(session, load)]);
    measurement->block_bytes = load->block_bytes;
    measurement->depth = load->depth;
    measurement->workers = load->workers;
    measurement->offered_ops_per_second = load->ops_per_second > 0 ? load->ops_per_second : NAN;

    struct disk_detail *disk = measurement->disk = schema_new(&disk_detail_schema);
    disk->mount = text_copy(target->mount->path);
    disk->device = text_copy(target->mount->device);
    disk->file_system = text_copy(target->mount->type);
    disk->device_node = target->mount->node;
    disk->buffered = mode->buffered;
    disk->polled = mode->polled && load->test != DISK_COMMIT;
    disk->sqpoll = mode->sqpoll;
    disk->no_op = mode->no_op;
    disk->commit = load->test == DISK_COMMIT ? load->commit : COMMIT_ABSENT;
    if (disk_write_percent(load) != disk_traits[load->test].write_percent)
        disk->read_percent = load->read_percent;
    disk->memory_backed = target->mount->memory_backed;
    disk->direct_refused = !target->direct && !mode->buffered && !mode->no_op;
    disk->compressed = target->compressed;
    disk->write_back = session->write_back;
    disk->drops_syncs = target->mount->drops_syncs != NULL;
    FOR_EACH (rule, session->rules)
        LIST_PUSH(disk->rules, schema_copy(&cgroup_limit_schema, rule));
    return measurement;
}

static void record_server(const struct server_counters *server, struct disk_detail *disk)
{
    if (!(server->requests > 0))
        return;
    disk->server = (struct server_use){
        .requests = server->requests,
        .retransmissions = server->retransmissions,
        .round_trip_ns = server->round_trip_seconds * 1e9 / server->requests,
        .client_ns =
            fmax(server->total_seconds - server->round_trip_seconds, 0) * 1e9 / server->requests,
        .round_trip_share = MIN(1, server->round_trip_seconds / server->total_seconds),
    };
}

// dm-crypt shares its work among as many threads as there are cores and requests.
static void record_layer_load(struct layer_load load, struct measurement *measurement)
{
    struct disk_detail *disk = measurement->disk;
    const double usable = fmin((double)sysconf(_SC_NPROCESSORS_ONLN),
                               (double)MAX(measurement->depth * measurement->workers, 1));
    disk->layer_thread = load.busiest;
    if (load.busiest)
        disk->layer_thread_share =
            fmin(fmax(load.busiest_seconds, load.seconds / usable) / disk->counters.seconds, 1);
}

static void record_counters(const struct device_reading *before, const struct device_reading *after,
                            const struct window_outcome *outcome, bool writes,
                            struct disk_detail *disk)
{
    const struct mount_counters counted = mount_counters_since(&after->mount, &before->mount);
    const struct device_counters device = counted.own;
    const struct device_counters whole =
        device_counters_since(&after->whole_device, &before->whole_device);
    disk->counters = (struct disk_counters){
        .seconds = outcome->whole_seconds,
        .issued_ops = (double)outcome->whole.ops,
        .issued_read_bytes = writes ? 0 : (double)outcome->whole.bytes,
        .issued_write_bytes = writes ? (double)outcome->whole.bytes : 0,
        .device_read_bytes = device.read_bytes,
        .device_write_bytes = device.write_bytes,
        .device_reads = device.reads,
        .device_writes = device.writes,
        .flushes = device.flushes,
        .over_limit_seconds = NAN,
        .process_read_bytes = after->process_read_bytes - before->process_read_bytes,
        .process_write_bytes = after->process_write_bytes - before->process_write_bytes,
        .neighbour_bytes =
            MAX(0, whole.read_bytes + whole.write_bytes - device.read_bytes - device.write_bytes),
    };
    disk->device_depth = device.queue_seconds / outcome->whole_seconds;
    disk->bottom_depth =
        device_counters_since(&after->disks, &before->disks).queue_seconds / outcome->whole_seconds;
    record_server(&counted.server, disk);
    const struct cgroup_limit *cost = cost_rule(disk);
    if (cost)
        disk->cost_share = cgroup_limit_used(cost, &after->cost, &before->cost) / cost->value /
                           outcome->whole_seconds;
    disk->sync_seconds = outcome->settle_seconds > 0 ? outcome->settle_seconds : NAN;
    if (outcome->silent_seconds >= PAUSE_WORTH_TELLING)
        disk->longest_pause_seconds = outcome->silent_seconds;
}

static void record_provider_limit(const struct mount *mount, const struct provider_counters *before,
                                  struct disk_detail *disk)
{
    const struct provider_counters now = provider_disks_read(&mount->disks);
    const struct provider_excess excess = provider_excess_since(&now, before);
    disk->counters.over_limit_seconds = now.reported ? excess.seconds : NAN;
    disk->provider_limit = text_copy(excess.limit);
}

static void stop_after(struct disk_session *session, struct worker_pool *pool,
                       const struct window_outcome *outcome, const char *test)
{
    struct error error = {0};
    const struct worker *failure = pool_failure(pool);
    if (failure)
        error = failure->error;
    else
        error_set(&error, ERROR_UNFINISHED, "nothing completed for %s",
                  format_seconds(outcome->silent_seconds).text);
    session->target.stalled |= !failure && !pool_finished(pool);
    disk_session_stop(session, test, &error);
}

struct worker_pool *disk_run_group(struct disk_session *session, const struct worker_group *group,
                                   bool writes, const struct window_plan *plan,
                                   struct measurement *measurement)
{
    struct error error;
    struct worker_pool *pool = pool_start(group, 1, &error);
    if (!pool) {
        disk_session_stop(session, measurement->test, &error);
        return NULL;
    }
    // The wait for other hosts comes first, so that their turn is not in this run's counters.
    struct window_plan ungated = *plan;
    ungated.headline = false;
    if (session->below.backlogged || session->below.write_cache)
        ungated.stall_seconds = fmax(plan->stall_seconds, BACKLOG_SECONDS);
    if (plan->headline)
        window_await_gate(measurement);
    const struct provider_counters provider = provider_disks_read(&session->target.mount->disks);
    struct layer_threads threads = layer_threads_start(session->target.mount);
    const struct device_reading before =
        take_reading(session->target.mount, pool, measurement->disk);
    const struct window_outcome outcome = window_run(pool, &ungated, measurement);
    const struct device_reading after =
        take_reading(session->target.mount, pool, measurement->disk);
    record_counters(&before, &after, &outcome, writes, measurement->disk);
    record_layer_load(layer_threads_finish(&threads), measurement);
    if (provider.reported)
        record_provider_limit(session->target.mount, &provider, measurement->disk);
    // Little's law; a paced latency includes the backlog.
    if (!known(measurement->offered_ops_per_second))
        measurement->disk->achieved_depth =
            measurement->ops / measurement->seconds * measurement->latency_ns.mean / 1e9;
    engine_note_shortfalls(pool_shortfalls(pool), session->result);
    if (outcome.end != WINDOW_DONE)
        stop_after(session, pool, &outcome, measurement->test);
    return pool;
}

static struct disk_operations *operations_of(const struct histogram *histogram, double per_count,
                                             double bytes_each)
{
    if (histogram_count(histogram) == 0)
        return NULL;
    struct disk_operations *operations = schema_new(&disk_operations_schema);
    operations->ops_per_second = (double)histogram_count(histogram) * per_count;
    operations->bytes_per_second = operations->ops_per_second * bytes_each;
    latency_from_histogram(&operations->latency_ns, histogram);
    distribution_from_histogram(&operations->histogram, histogram);
    return operations;
}

void disk_read_reports(const struct worker_pool *pool, struct measurement *measurement)
{
    struct disk_detail *disk = measurement->disk;
    struct disk_report *sum = alloc_zeroed(1, sizeof *sum);
    for (size_t i = 0; i < pool_size(pool); i++) {
        const struct disk_report *report = pool_worker(pool, i)->report;
        const struct disk_parameters *parameters = pool_group_of(pool, i)->parameters;
        sum->issued += report->issued;
        sum->writes += report->writes;
        sum->cached_ns += report->cached_ns / pool_size(pool);
        for (size_t side = 0; side < DISK_SIDES && parameters->write_percent % 100; side++)
            histogram_merge(&sum->sides[side], &report->sides[side]);
        if (parameters->sync_every)
            histogram_merge(&sum->syncs, &report->syncs);
    }
    const double block_bytes = (double)measurement->block_bytes;
    struct disk_counters *counters = &disk->counters;
    if (measurement->direction == DIRECTION_MIXED && sum->issued > 0) {
        const double each =
            measurement->ops_per_second / (double)(histogram_count(&sum->sides[DISK_READS]) +
                                                   histogram_count(&sum->sides[DISK_WRITES]));
        disk->reads = operations_of(&sum->sides[DISK_READS], each, block_bytes);
        disk->writes = operations_of(&sum->sides[DISK_WRITES], each, block_bytes);
        disk->write_share = (double)sum->writes / (double)sum->issued;
        counters->issued_write_bytes = round(counters->issued_read_bytes * disk->write_share);
        counters->issued_read_bytes -= counters->issued_write_bytes;
    }
    disk->syncs = operations_of(&sum->syncs, 1 / measurement->seconds, NAN);
    if (sum->cached_ns > 0 && disk->buffered) {
        const double cached_seconds = seconds_of(sum->cached_ns);
        disk->sync_seconds = MAX(counters->seconds - cached_seconds, 0);
        disk->unsynced_bytes_per_second = (double)sum->issued * block_bytes / cached_seconds;
    }
    free(sum);
}

static void mark_written(struct disk_session *session, const struct disk_group *group,
                         const struct worker_pool *pool, struct measurement *measurement)
{
    const struct layout *layout = &group->parameters.layout;
    for (unsigned i = 0; i < group->group.workers; i++) {
        const struct disk_report *report = pool_worker(pool, i)->report;
        const uint64_t start = layout_region_start(layout, i, group->group.workers);
        const uint64_t region = layout_region_start(layout, i + 1, group->group.workers) - start;
        measurement->disk->wrapped |= report->wrapped;
        if (!measurement->incomplete)
            layout_mark(layout, start, MIN(report->issued, region), &session->target.written);
    }
}

static struct measurement *run_in_place(struct disk_session *session, const struct disk_load *load,
                                        const struct window_plan *plan)
{
    struct measurement *measurement = disk_measurement_new(session, load);
    struct disk_group group;
    struct error error;
    struct worker_pool *pool = NULL;
    if (disk_group_prepare(&group, session, load, &error) < 0)
        disk_session_stop(session, measurement->test, &error);
    else
        pool = disk_run_group(session, &group.group, measurement->direction == DIRECTION_WRITE,
                              plan, measurement);
    if (pool) {
        disk_read_reports(pool, measurement);
        if (load->test == DISK_SEQ_WRITE && !session->mode.no_op)
            mark_written(session, &group, pool, measurement);
        working_set_record(session, load, &group, pool);
        measurement->disk->span_bytes =
            (double)(group.parameters.layout.blocks * load->block_bytes);
        measurement->disk->unwritten = group.unwritten;
    }
    pool_free(pool);
    disk_group_free(&group, session);
    if (pool)
        return measurement;
    schema_free(&measurement_schema, measurement);
    return NULL;
}

struct measurement *disk_run(struct disk_session *session, const struct disk_load *load,
                             const struct window_plan *plan)
{
    if (!working_set_await(session, load))
        return NULL;
    struct disk_load placed = *load;
    const struct extents span = working_set_choose(session, &placed);
    placed.span = span.count ? &span : load->span;
    struct measurement *measurement = run_in_place(session, &placed, plan);
    if (measurement && load->test == DISK_SEQ_WRITE &&
        (span.count || placed.overwrite != load->overwrite))
        measurement->disk->wrapped = true;
    free(span.items);
    return measurement;
}
