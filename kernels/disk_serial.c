// The loop with one operation in flight: commits, and everything where io_uring is refused.
#include "kernels/disk_worker.h"

#include "base/clock.h"

#include <errno.h>
#include <unistd.h>

static int sync_by_call(struct disk_worker *disk)
{
    const bool append = disk->parameters->durability == DURABLE_EACH_APPEND;
    return (append ? fsync(disk->fd) : fdatasync(disk->fd)) < 0 ? disk_fail_sync(disk, errno) : 0;
}

static int write_by_ring(struct disk_worker *disk, uint64_t offset, int *outcome)
{
    struct io_uring *uring = &disk->ring.uring;
    struct io_uring_sqe *write = io_uring_get_sqe(uring);
    *write = disk->entry;
    write->opcode = disk_opcode(disk, true);
    write->addr = (uintptr_t)disk->worker->buffer;
    write->off = offset;
    while (io_uring_cq_ready(uring) == 0) {
        const int status = ring_submit_and_wait(&disk->ring, 1, 0);
        if (status < 0)
            return disk_fail_sync(disk, -status);
    }
    *outcome = uring->cq.cqes[*uring->cq.khead & uring->cq.ring_mask].res;
    io_uring_cq_advance(uring, 1);
    return 0;
}

// Only commits have a ring here. Their sync is still a plain call: io_uring can only hand one to a
// thread, and then wait for that thread.
static int transfer(struct disk_worker *disk, bool write, uint64_t offset)
{
    // "Try again" sends the whole block down the path that finishes short transfers.
    int outcome = -EAGAIN;
    if (disk->ring.open && write_by_ring(disk, offset, &outcome) < 0)
        return -1;
    if (disk_finish_transfer(disk, write, disk->worker->buffer, offset, outcome) < 0)
        return -1;
    return disk->parameters->durability >= DURABLE_EACH_DATA ? sync_by_call(disk) : 0;
}

// False if the drain came first.
static bool await_turn(const struct disk_worker *disk)
{
    while (worker_phase(disk->worker) != PHASE_DRAIN) {
        if (!pacer_is_set(&disk->pacer))
            return true;
        const uint64_t now_ns = clock_ns();
        const uint64_t due_ns = pacer_due(&disk->pacer);
        if (due_ns <= now_ns)
            return true;
        clock_sleep_until(MIN(due_ns, now_ns + PACER_LONGEST_SLEEP_NS));
    }
    return false;
}

int disk_serial_run(struct disk_worker *disk, uint64_t quota)
{
    const uint64_t block_bytes = disk->parameters->layout.block_bytes;
    for (; quota > 0 && await_turn(disk); quota--) {
        const bool write = disk_next_is_write(disk);
        const uint64_t offset = disk_next_offset(disk);
        if (write)
            payload_fill(&disk->payload, disk->worker->buffer, block_bytes);
        disk->issued++;
        disk->writes += write;
        const uint64_t began_ns =
            pacer_is_set(&disk->pacer) ? pacer_take(&disk->pacer) : clock_ns();
        if (transfer(disk, write, offset) < 0)
            return -1;
        const uint64_t now_ns = clock_ns();
        struct phase_counters *counters = disk_counters(disk);
        histogram_add(&counters->latency, now_ns - began_ns, 1);
        counters_add(counters, now_ns, 1, block_bytes);
    }
    return 0;
}
