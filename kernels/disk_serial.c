// The loop with one operation in flight: commits, and everything where io_uring is refused.
#include "kernels/disk_worker.h"

#include "base/clock.h"

#include <errno.h>
#include <unistd.h>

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
    return disk->parameters->durability == DURABLE_EACH ? disk_sync(disk) : 0;
}

// Returns a moment at which the next operation was due, or UINT64_MAX if the drain came first.
static uint64_t await_turn(const struct disk_worker *disk)
{
    const uint64_t due_ns = disk_next_due(disk);
    while (worker_phase(disk->worker) != PHASE_DRAIN) {
        // Under caps, the side that comes next depends on the time.
        const uint64_t now_ns = due_ns || disk->capped ? clock_ns() : 0;
        if (due_ns <= now_ns)
            return now_ns;
        clock_sleep_until(MIN(due_ns, now_ns + PACER_LONGEST_SLEEP_NS));
    }
    return UINT64_MAX;
}

int disk_serial_run(struct disk_worker *disk, uint64_t quota)
{
    const uint64_t block_bytes = disk->parameters->layout.block_bytes;
    for (uint64_t turn_ns; quota > 0 && (turn_ns = await_turn(disk)) != UINT64_MAX; quota--) {
        const enum disk_side side = disk_next_side(disk, turn_ns);
        const bool write = side == DISK_WRITES;
        const uint64_t offset = disk_next_offset(disk, side);
        if (write)
            payload_fill(&disk->payload, disk->worker->buffer, block_bytes);
        disk->issued++;
        disk->writes += write;
        const uint64_t began_ns =
            pacer_is_set(&disk->pacer) ? pacer_take(&disk->pacer) : clock_ns();
        if (transfer(disk, write, offset) < 0)
            return -1;
        uint64_t now_ns = clock_ns();
        const uint64_t latency_ns = now_ns - began_ns;
        if (disk_writes_before_sync(disk) == 0) {
            if (disk_sync(disk) < 0)
                return -1;
            now_ns = clock_ns();
        }
        struct phase_counters *counters = disk_counters(disk);
        histogram_add(&counters->latency, latency_ns, 1);
        if (disk->mixed)
            disk_count_side(disk, side, latency_ns);
        counters_add(counters, now_ns, 1, block_bytes);
    }
    return 0;
}
