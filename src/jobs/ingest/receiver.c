#include "jobs/ingest/receiver.h"

#include "base/text.h"
#include "kernels/object_store.h"
#include "topo/cgroup.h"
#include "topo/device.h"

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

void receiver_describe(struct ingest_receiver *receiver, const struct mount *mount,
                       const struct worker_pool *pool, const struct mount_counters *before,
                       bool reads)
{
    const struct mount_counters now = mount_counters_read(mount);
    const struct device_counters moved = mount_counters_since(&now, before).own;
    receiver->device_bytes = reads ? moved.read_bytes : moved.write_bytes;
    receiver->device_writes = reads ? moved.reads : moved.writes;
    receiver->device_flushes = moved.flushes;
    describe_store(mount, receiver);
    describe_throttle(mount, reads, receiver);
    describe_work(pool, receiver);
}
