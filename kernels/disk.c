// The course of a disk worker: set-up, its loop, and making its writes durable.
#include "kernels/disk_worker.h"

#include "base/clock.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#define FIRST_ROUND_BYTES (128 * KIB)
#define MIN_STREAMED_BYTES (128 * KIB) // blocks of 4 KiB measured no cheaper past the caches
#define ROUND_GROWTH 4
#define ROUND_OVER_SYNC 20 // so that a sync's fixed cost is a small part of a round
#define LONGEST_STRETCHED_ROUND_SECONDS 0.5

static const char *remedy_for(int error_number)
{
    switch (error_number) {
    case ENOSPC:
    case EDQUOT:
        return "Free some space, or use a smaller --size.";
    case EFBIG:
        return "Raise `ulimit -f`, or use a smaller --size.";
    case EINVAL:
        return "Direct I/O may need a larger alignment here: try --block 4k, or --buffered.";
    case EOPNOTSUPP:
        return "This device or file system cannot be polled: leave out --poll.";
    case ENODATA:
        return "The file shrank during the run; measure one that nothing else changes.";
    default:
        return "Check `dmesg` and the health of the device before you trust it with data.";
    }
}

int disk_finish_transfer(struct disk_worker *disk, bool write, char *data, uint64_t offset,
                         long outcome)
{
    const size_t bytes = disk->parameters->layout.block_bytes;
    for (size_t done = 0;;) {
        if (outcome <= 0 && outcome != -EINTR && outcome != -EAGAIN) {
            const int cause = outcome ? (int)-outcome : ENODATA;
            return WORKER_FAIL(disk->worker, cause, "%s %s at offset %llu failed: %s. %s",
                               write ? "writing" : "reading", format_size((double)bytes).text,
                               (unsigned long long)(offset + done), strerror(cause),
                               remedy_for(cause));
        }
        done += (size_t)MAX(outcome, 0);
        if (done >= bytes)
            return 0;
        const off_t at = (off_t)(offset + done);
        const int fd = disk->region.fd;
        const int flags = disk->parameters->write_flags;
        if (!write)
            outcome = pread(fd, data + done, bytes - done, at);
        else if (!flags)
            outcome = pwrite(fd, data + done, bytes - done, at);
        else
            outcome = pwritev2(fd, &(struct iovec){data + done, bytes - done}, 1, at, flags);
        if (outcome < 0)
            outcome = -errno;
    }
}

int disk_fail_sync(struct disk_worker *disk, int error_number)
{
    return WORKER_FAIL(disk->worker, error_number, "syncing the written data failed: %s. %s",
                       strerror(error_number), remedy_for(error_number));
}

int disk_sync(struct disk_worker *disk)
{
    const struct disk_parameters *parameters = disk->parameters;
    struct disk_report *report = disk->worker->report;
    const int fd = disk->region.fd;
    const uint64_t began_ns = parameters->sync_every ? clock_ns() : 0;
    if ((parameters->sync_metadata ? fsync(fd) : fdatasync(fd)) < 0)
        return disk_fail_sync(disk, errno);
    disk->synced_writes = disk->writes;
    if (parameters->sync_every && worker_phase(disk->worker) == PHASE_WINDOW)
        histogram_add(&report->syncs, clock_ns() - began_ns, 1);
    return 0;
}

// Where the file system cannot, the log is appended to, as the database's would be.
static void preallocate(const struct disk_worker *disk)
{
    const uint64_t bytes = disk->region.blocks * disk->parameters->layout.block_bytes;
    if (disk->parameters->preallocates)
        fallocate(disk->region.fd, 0, 0, (off_t)bytes);
}

void disk_wrap_round(struct disk_worker *disk, enum disk_side side)
{
    const struct disk_parameters *parameters = disk->parameters;
    struct disk_report *report = disk->worker->report;
    disk->next_block[side] = 0;
    if (parameters->forget_on_wrap)
        posix_fadvise(disk->region.fd, 0, 0, POSIX_FADV_DONTNEED);
    if (parameters->appends && ftruncate(disk->region.fd, 0) == 0)
        preallocate(disk);
    else
        report->wrapped = true;
}

static int open_ring(struct disk_worker *disk)
{
    const struct disk_parameters *parameters = disk->parameters;
    const struct ring_options options = {
        .entries = MAX(parameters->depth, 2),
        .polled = parameters->polled,
        .sqpoll = parameters->sqpoll_cpus != NULL,
        .sqpoll_cpu = parameters->sqpoll_cpus ? parameters->sqpoll_cpus[disk->worker->index] : 0,
    };
    if (ring_open(&disk->ring, &options, disk->worker) < 0)
        return -1;
    const bool real = !parameters->no_op;
    const bool fixed_file =
        real && io_uring_register_files(&disk->ring.uring, &disk->region.fd, 1) == 0;
    disk_queue_prepare(disk, fixed_file, real && ring_register_buffer(&disk->ring, disk->worker));
    return 0;
}

static struct disk_region region_of(const struct worker *worker)
{
    const struct disk_parameters *parameters = worker->parameters;
    if (parameters->regions)
        return parameters->regions[worker->index];
    const uint64_t start = layout_region_start(&parameters->layout, worker->index, worker->count);
    const uint64_t blocks =
        layout_region_start(&parameters->layout, worker->index + 1, worker->count) - start;
    return (struct disk_region){parameters->fd, start, blocks,
                                .ops = parameters->once ? blocks : 0};
}

// File systems without a device number, such as tmpfs, NFS and btrfs, copy or checksum the data.
static bool only_a_device_reads(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (fcntl(fd, F_GETFL) & O_DIRECT) &&
           (S_ISBLK(status.st_mode) || major(status.st_dev) != 0);
}

static int prepare(struct worker *worker)
{
    struct disk_worker *disk = worker->state;
    const struct disk_parameters *parameters = worker->parameters;
    disk->worker = worker;
    disk->parameters = parameters;
    disk->region = region_of(worker);
    disk->mixed = parameters->write_percent % 100 != 0;
    disk->capped = parameters->caps[DISK_READS] > 0 || parameters->caps[DISK_WRITES] > 0;
    disk->random = random_seed();
    const bool shared = parameters->shuffle.key != 0;
    disk->shuffle = shared ? parameters->shuffle : (struct disk_shuffle){random_seed()};
    disk->shuffle.position += shared ? worker->index : 0;
    disk->shuffle_stride = shared ? worker->count | 1 : 1;
    disk->shuffle_mask = UINT64_MAX >> __builtin_clzll((disk->region.blocks - 1) | 1);
    payload_seed(&disk->payload, random_seed());
    if (parameters->layout.block_bytes >= MIN_STREAMED_BYTES &&
        only_a_device_reads(disk->region.fd))
        disk->fill.buffers = parameters->depth;
    // Successive runs must not all read the same first blocks, which some cache would then hold.
    if (parameters->write_percent == 0 && !parameters->regions)
        disk->next_block[DISK_READS] = random_below(&disk->random, disk->region.blocks);
    preallocate(disk);
    return parameters->uring ? open_ring(disk) : 0;
}

static int issue(struct disk_worker *disk, uint64_t quota)
{
    const struct disk_parameters *parameters = disk->parameters;
    const bool commits = parameters->durability == DURABLE_EACH;
    const int status =
        parameters->uring && !commits ? disk_queue_run(disk, quota) : disk_serial_run(disk, quota);
    struct disk_report *report = disk->worker->report;
    report->issued = disk->issued;
    report->writes = disk->writes;
    report->shuffle_position = disk->shuffle.position;
    return status;
}

static int sync_bytes(struct disk_worker *disk, uint64_t bytes)
{
    disk->worker->settling_bytes = bytes;
    const int cause = fdatasync(disk->region.fd) < 0 ? errno : 0;
    disk->worker->settling_bytes = 0;
    return cause ? disk_fail_sync(disk, cause) : 0;
}

// The page cache would swallow minutes of a slow disk's work in a second. So write only as much as
// the last round's rate can sync in a fraction of the window, then sync, and only then count it.
static int run_rounds(struct disk_worker *disk)
{
    struct worker *worker = disk->worker;
    struct disk_report *report = worker->report;
    const struct disk_parameters *parameters = disk->parameters;
    uint64_t quota = howmany(FIRST_ROUND_BYTES, parameters->layout.block_bytes);
    uint64_t left = disk->region.ops ? disk->region.ops : UINT64_MAX;
    double shortest_sync = INFINITY;
    while (left > 0 && worker_phase(worker) != PHASE_DRAIN) {
        const uint64_t began_ns = clock_ns();
        // Writing a block twice in one round would let the cache absorb one of the writes.
        if (issue(disk, MIN(MIN(quota, left), MIN(disk->region.blocks, parameters->round_blocks))) <
            0)
            return -1;
        const uint64_t cached_ns = clock_ns();
        counter_add(&report->cached_ns, cached_ns - began_ns);
        if (sync_bytes(disk, disk->unsynced.bytes) < 0)
            return -1;
        const uint64_t now_ns = clock_ns();
        const uint64_t ops = disk->unsynced.ops;
        struct phase_counters *counters = &worker->counters[worker_phase(worker)];
        histogram_merge(&counters->latency, &disk->unsynced.latency);
        counters_add(counters, now_ns, ops, disk->unsynced.bytes);
        memset(&disk->unsynced, 0, sizeof disk->unsynced);
        left -= ops;
        shortest_sync = fmin(shortest_sync, seconds_of(now_ns - cached_ns));
        const double wanted =
            fmax(parameters->round_seconds,
                 fmin(shortest_sync * ROUND_OVER_SYNC, LONGEST_STRETCHED_ROUND_SECONDS));
        const double growth = wanted / seconds_of(now_ns - began_ns);
        quota = 1 + (uint64_t)((double)ops * MIN(growth, ROUND_GROWTH));
    }
    return 0;
}

static int run(struct worker *worker)
{
    struct disk_worker *disk = worker->state;
    const struct disk_parameters *parameters = disk->parameters;
    const uint64_t start_ns = clock_ns();
    disk->pacer = pacer_start(worker, parameters->ops_per_second, start_ns);
    for (enum disk_side side = 0; side < DISK_SIDES; side++)
        disk->caps[side] = pacer_start(worker, parameters->caps[side], start_ns);
    if (parameters->durability == DURABLE_IN_ROUNDS)
        return run_rounds(disk);
    if (issue(disk, disk->region.ops ? disk->region.ops : UINT64_MAX) < 0)
        return -1;
    const bool on_the_clock = parameters->durability == DURABLE_AT_END;
    if (!(on_the_clock || parameters->durability == DURABLE_AFTER_END) || disk->writes == 0 ||
        parameters->no_op)
        return 0;
    const uint64_t began_ns = clock_ns();
    const int status = sync_bytes(disk, disk->writes * parameters->layout.block_bytes);
    struct disk_report *report = worker->report;
    *(on_the_clock ? &worker->settle_ns : &report->last_sync_ns) = clock_ns() - began_ns;
    return status;
}

static void release(struct worker *worker)
{
    ring_close(&((struct disk_worker *)worker->state)->ring);
}

const struct kernel disk_kernel = {
    .state_bytes = sizeof(struct disk_worker),
    .report_bytes = sizeof(struct disk_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
