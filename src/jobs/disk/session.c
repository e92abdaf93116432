#include "jobs/disk/session.h"

#include "base/interrupt.h"
#include "base/text.h"
#include "jobs/disk/working_set.h"
#include "run/budget.h"
#include "run/device_blocks.h"
#include "run/engine.h"
#include "run/shortage.h"
#include "topo/cgroup.h"
#include "topo/describe.h"
#include "topo/device.h"
#include "topo/placement.h"

#include <string.h>

#define NO_OP_SPAN GIB

const char *const disk_test_names[] = {"seq-write",  "seq-read", "rand-read",
                                       "rand-write", "commit",   "rand-mixed",
                                       "latency",    "files",    NULL};

const struct disk_traits disk_traits[DISK_TEST_COUNT] = {
    [DISK_SEQ_WRITE] = {.write_percent = 100, .sequential = true},
    [DISK_SEQ_READ] = {.sequential = true},
    [DISK_RAND_READ] = {0},
    [DISK_RAND_WRITE] = {.write_percent = 100},
    [DISK_COMMIT] = {.write_percent = 100, .serial = true},
    [DISK_RAND_MIXED] = {.write_percent = 30},
    [DISK_LATENCY] = {.serial = true},
    [DISK_FILES] = {.write_percent = 100, .serial = true},
};

void disk_session_stop(struct disk_session *session, const char *activity,
                       const struct error *error)
{
    const char *path = session->target.path ? session->target.path : "no target";
    session->stopped = true;
    session->result->complete = false;
    if (interrupt_signal() || shortage_note(session->result, path, activity, error))
        return;
    if (session->target.stalled)
        result_note(
            session->result, SEVERITY_FAILURE, "stalled", path,
            "Check `dmesg`, and the device or the server behind it. What was in flight ends "
            "when the device answers.",
            "%s stalled during %s: %s.", path, activity, error->message);
    else
        result_note(session->result, SEVERITY_FAILURE, "io-error", path, NULL,
                    "%s on %s stopped: %s", activity, path, error->message);
}

static void find_rules(struct disk_session *session)
{
    struct cgroup_limit_list all = {0};
    cgroup_limits(0, &all);
    FOR_EACH (limit, all)
        if (limit->kind == LIMIT_CPU || limit_binds(limit, session->target.mount))
            LIST_PUSH(session->rules, schema_copy(&cgroup_limit_schema, limit));
    schema_free_list(&cgroup_limit_schema, &all);
}

static int study_disks(struct disk_session *session, struct error *error)
{
    struct target *target = &session->target;
    struct device_list devices = {0};
    uint64_t sector = text_equal(target->mount->type, "btrfs") ? 4096 : 1;
    bool polling = target->mount->disks.count > 0;
    FOR_EACH (name, target->mount->disks) {
        device_describe(name, &devices);
        const struct block_device *disk = device_find(&devices, name);
        session->write_back |= disk && text_equal(disk->write_cache, "write back");
        if (disk && (!session->queue_depth || disk->queue_depth < session->queue_depth))
            session->queue_depth = disk->queue_depth;
        polling &= disk && disk->polling;
        sector = MAX(sector, disk ? disk->logical_sector_bytes : 1);
    }
    schema_free_list(&block_device_schema, &devices);
    if (target->alignment == 0)
        target->alignment = sector;
    if (session->mode.polled && !polling)
        return REFUSE(error,
                      "cannot use --poll on %s: its device has no polled queues. For NVMe, "
                      "load the driver with nvme.poll_queues=N; otherwise leave --poll out.",
                      target->path);
    return 0;
}

static const char *what_is_read(const struct disk_session *session)
{
    if (session->target.written.count == 0)
        return "There is nothing else to read.";
    return session->mode.reads_holes ? "The job reads them all the same."
                                     : "Only the rest was read.";
}

static void note_holes(struct disk_session *session)
{
    const struct target *target = &session->target;
    const double written = (double)extents_bytes(&target->written);
    if (target->kind != TARGET_FILE || written >= (double)target->size)
        return;
    result_note(
        session->result, SEVERITY_WARNING, "unwritten-extents", target->path,
        "For a figure over the whole size, name a directory or a file that is fully written.",
        "%s has %s of holes or unwritten extents in its %s, and reading those never reaches the "
        "device. %s",
        target->path, format_size((double)target->size - written).text,
        format_size((double)target->size).text, what_is_read(session));
}

static void avoid_blank_blocks(struct disk_session *session)
{
    struct target *target = &session->target;
    if (target->kind != TARGET_DEVICE || target->writable || session->mode.target.dry_run)
        return;
    const double blank = device_find_written(target);
    if (blank > 0)
        result_note(session->result, SEVERITY_WARNING, "unwritten-extents", target->path,
                    "For a figure over all of it, fill it first, or name a directory on it.",
                    "About %s of %s reads as zeros, and a thin device or an SSD answers for blocks "
                    "that were never "
                    "written without any I/O. %s",
                    format_percent(blank).text, target->path, what_is_read(session));
}

static int open_target(struct disk_session *session, const char *path, struct error *error)
{
    struct target *target = &session->target;
    if (session->mode.no_op) {
        *target = (struct target){.path = path,
                                  .fd = -1,
                                  .mount = schema_new(&mount_schema),
                                  .alignment = 1,
                                  .size = NO_OP_SPAN};
        return 0;
    }
    session->mode.target.buffered = session->mode.buffered;
    if (target_open(target, path, &session->mode.target, error) < 0 ||
        study_disks(session, error) < 0)
        return -1;
    note_holes(session);
    avoid_blank_blocks(session);
    return 0;
}

// A completion that arrives on another core costs a cross-core wake-up: a third of the rate at
// depth 1 on a virtio disk.
static void prefer_interrupt_cpu(struct disk_session *session)
{
    const struct text_list *disks = &session->target.mount->disks;
    const int cpu = disks->count == 1 ? device_interrupt_cpu(disks->items[0]) : -1;
    int *ids = session->cpus.ids;
    if (!cpu_list_has(&session->cpus, cpu) || placement_node_of(cpu) != placement_node_of(ids[0]))
        return;
    size_t at = 0;
    while (ids[at] != cpu)
        at++;
    memmove(ids + 1, ids, at * sizeof *ids);
    ids[0] = cpu;
}

int disk_session_open(struct disk_session *session, const char *path, const struct disk_mode *mode,
                      struct result *result, struct error *error)
{
    static const struct cpu_list any;
    *session = (struct disk_session){.mode = *mode, .result = result, .target.fd = -1};
    session->memory_bytes = budget_default_memory();
    describe_machine(result);
    if (mode->engine == ENGINE_AUTO && (mode->polled || mode->sqpoll || mode->no_op))
        session->mode.engine = ENGINE_IO_URING;
    session->ring_asked_for = session->mode.engine == ENGINE_IO_URING;
    if (engine_choose(&session->mode.engine, result, error) < 0)
        return -1;
    if (open_target(session, path, error) < 0) {
        if (error->kind == ERROR_REFUSED)
            return -1;
        disk_session_stop(session, "preparation", error);
        return 0;
    }
    find_rules(session);
    const struct cpu_list *wanted = mode->cpus ? mode->cpus : &any;
    if (placement_order(session->target.mount->node, wanted, &session->cpus, error) < 0)
        return -1;
    if (wanted->count == 0)
        prefer_interrupt_cpu(session);
    return 0;
}

void disk_session_close(struct disk_session *session)
{
    target_close(&session->target);
    working_set_free(&session->below);
    schema_free_list(&cgroup_limit_schema, &session->rules);
}
