// The io_uring loop that keeps many operations in flight.
#include "kernels/disk_worker.h"

#include "base/clock.h"
#include "base/units.h"

#include <string.h>

// Batches of 8 measured 10% slower on a cached file, and those of 64 or 128 no faster.
#define MAX_IN_BATCH 32
// The device should not wait while a long batch of writes is filled.
#define MAX_BYTES_IN_BATCH (512 * KIB)
#define WRITE_TAG (1U << 16)

#define GATHER_NS UINT64_C(300000)
#define GATHERED_PART 4 // of what is in flight, so that the device keeps the rest to work on

#define PACING_EPOCH_NS (250 * NS_PER_MS)
#define MIN_PACED_DEPTH 4

struct queue {
    struct disk_worker *disk;
    uint64_t now_ns, quota, latest_latency_ns;
    unsigned depth, batch, in_flight;
    // An open loop above the disk's rate keeps in flight only what an epoch has been seen to
    // finish.
    uint64_t epoch_ns, reaped_before, reaped_now;
    bool emptying;
};

void disk_queue_prepare(struct disk_worker *disk, bool fixed_file, bool fixed_buffer)
{
    const struct disk_parameters *parameters = disk->parameters;
    const struct io_uring_sq *ring = &disk->ring.uring.sq;
    const unsigned char read = fixed_buffer ? IORING_OP_READ_FIXED : IORING_OP_READ;
    for (unsigned i = 0; i < ring->ring_entries; i++) {
        ring->sqes[i] = (struct io_uring_sqe){
            .opcode = parameters->no_op ? IORING_OP_NOP : read,
            .flags = (fixed_file ? IOSQE_FIXED_FILE : 0) | (parameters->blocking ? IOSQE_ASYNC : 0),
            .fd = fixed_file ? 0 : disk->region.fd,
            .len = (unsigned)parameters->layout.block_bytes,
            .rw_flags = parameters->write_flags, // which reads ignore
        };
    }
    disk->entry = ring->sqes[0];
    for (unsigned slot = parameters->depth; slot-- > 0;)
        disk->free_slots[disk->free_count++] = (uint16_t)slot;
}

static char *slot_data(const struct disk_worker *disk, unsigned slot)
{
    return disk->worker->buffer + slot * disk_slot_bytes(disk->parameters->layout.block_bytes);
}

static void fill_block(struct disk_worker *disk, char *data)
{
    const size_t bytes = disk->parameters->layout.block_bytes;
    if (!disk->fill.buffers) {
        payload_fill(&disk->payload, data, bytes);
        return;
    }
    const uint64_t began_ns = clock_ns();
    (disk->fill.streams ? payload_fill_for_device : payload_fill)(&disk->payload, data, bytes);
    fill_choice_count(&disk->fill, clock_ns() - began_ns);
}

// Writes only the fields that change; liburing's helpers would rewrite all 64 bytes. Slots are
// reused last in, first out, so that a run that completes inline keeps few buffers in the cache.
static void enqueue(struct queue *queue, unsigned count)
{
    struct disk_worker *disk = queue->disk;
    const struct disk_parameters *parameters = disk->parameters;
    struct io_uring_sq *ring = &disk->ring.uring.sq;
    disk->free_count -= count;
    const uint16_t *slots = disk->free_slots + disk->free_count;
    for (unsigned i = 0; i < count; i++) {
        struct io_uring_sqe *entry = &ring->sqes[ring->sqe_tail++ & ring->ring_mask];
        char *data = slot_data(disk, slots[i]);
        const enum disk_side side = disk_next_side(disk, queue->now_ns);
        const uint64_t offset = disk_next_offset(disk, side);
        entry->off = offset;
        entry->addr = (uintptr_t)data;
        entry->user_data = slots[i];
        disk->slots[slots[i]] = (struct slot){queue->now_ns, offset};
        if (parameters->write_percent == 0)
            continue;
        const bool write = side == DISK_WRITES;
        entry->opcode = disk_opcode(disk, write);
        if (write) {
            fill_block(disk, data);
            entry->user_data |= WRITE_TAG;
            disk->writes++;
        }
    }
    // Reads share the clock reading of the last reaping; making data is no part of a write's
    // latency.
    if (pacer_is_set(&disk->pacer)) {
        for (unsigned i = 0; i < count; i++)
            disk->slots[slots[i]].began_ns = pacer_take(&disk->pacer);
    } else if (parameters->write_percent > 0) {
        const uint64_t now_ns = clock_ns();
        for (unsigned i = 0; i < count; i++)
            disk->slots[slots[i]].began_ns = now_ns;
    }
    disk->issued += count;
    queue->in_flight += count;
    queue->quota -= count;
}

static int reap(struct queue *queue)
{
    struct disk_worker *disk = queue->disk;
    struct io_uring *uring = &disk->ring.uring;
    const unsigned count = io_uring_cq_ready(uring);
    const uint64_t now_ns = queue->now_ns = clock_ns();
    if (count == 0)
        return 0;
    const uint64_t block_bytes = disk->parameters->layout.block_bytes;
    const int expected = disk->parameters->no_op ? 0 : (int)block_bytes;
    const unsigned head = *uring->cq.khead;
    struct phase_counters *counters = disk_counters(disk);
    uint16_t *freed = disk->free_slots + disk->free_count;

    // Operations submitted together mostly finish together, and then take one histogram update.
    uint64_t began_ns = now_ns;
    unsigned alike = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct io_uring_cqe *done = &uring->cq.cqes[(head + i) & uring->cq.ring_mask];
        const uint16_t slot = freed[i] = (uint16_t)done->user_data;
        if (done->res != expected &&
            disk_finish_transfer(disk, done->user_data & WRITE_TAG, slot_data(disk, slot),
                                 disk->slots[slot].offset, done->res) < 0)
            return -1;
        if (disk->mixed)
            disk_count_side(disk, done->user_data & WRITE_TAG ? DISK_WRITES : DISK_READS,
                            now_ns - disk->slots[slot].began_ns);
        if (disk->slots[slot].began_ns != began_ns) {
            if (alike)
                histogram_add(&counters->latency, now_ns - began_ns, alike);
            began_ns = disk->slots[slot].began_ns;
            alike = 0;
        }
        alike++;
    }
    histogram_add(&counters->latency, now_ns - began_ns, alike);
    queue->latest_latency_ns = now_ns - began_ns;
    io_uring_cq_advance(uring, count);
    counters_add(counters, now_ns, count, count * block_bytes);
    disk->free_count += count;
    queue->in_flight -= count;
    queue->reaped_now += count;
    return 0;
}

// How many more may be in flight, whether or not they are due.
static unsigned room(const struct queue *queue)
{
    uint64_t depth = queue->depth;
    if (pacer_is_set(&queue->disk->pacer))
        depth = MIN(depth, MIN_PACED_DEPTH + MAX(queue->reaped_before, queue->reaped_now));
    const uint64_t most = MIN(queue->quota, disk_writes_before_sync(queue->disk));
    return (unsigned)MIN(depth - MIN(depth, queue->in_flight), most);
}

// Waking once for the completions that are due in the next moment, and not for each, measured 25%
// more IOPS at depth 32 on a virtio disk. A slow disk has none due, and is reaped one at a time.
static unsigned worth_gathering(const struct queue *queue)
{
    const uint64_t due = queue->in_flight * GATHER_NS / MAX(queue->latest_latency_ns, 1);
    const uint64_t most = MIN(queue->in_flight / GATHERED_PART, MAX_IN_BATCH);
    return queue->disk->parameters->polled ? 1 : (unsigned)MAX(MIN(due, most), 1);
}

// As in fio, a sync needs a place in the queue, and does not wait for the other writes in flight.
static bool sync_is_due(const struct queue *queue)
{
    return disk_writes_before_sync(queue->disk) == 0 && queue->in_flight < queue->depth;
}

static int sync_queue(struct queue *queue)
{
    const int status = disk_sync(queue->disk);
    queue->now_ns = clock_ns();
    return status;
}

static int step_flat_out(struct queue *queue)
{
    const unsigned count = MIN(room(queue), queue->batch);
    enqueue(queue, count);
    const unsigned wanted = room(queue) > 0 || sync_is_due(queue) ? 0 : worth_gathering(queue);
    // The limit keeps a sudden pause from adding to the latency of those that are already done.
    return ring_submit_and_wait(&queue->disk->ring, wanted, wanted > 1 ? 2 * GATHER_NS : 0);
}

static int step_paced(struct queue *queue)
{
    if (queue->now_ns - queue->epoch_ns > PACING_EPOCH_NS) {
        queue->epoch_ns = queue->now_ns;
        queue->reaped_before = queue->reaped_now;
        queue->reaped_now = 0;
    }
    queue->emptying &= queue->in_flight > 0;
    if (queue->emptying)
        return ring_submit_and_wait(&queue->disk->ring, 1, 0);
    const unsigned most = MIN(room(queue), queue->batch);
    for (unsigned i = 0; i < most && disk_next_due(queue->disk) <= queue->now_ns; i++)
        enqueue(queue, 1);
    if (room(queue) == 0)
        return ring_submit_and_wait(&queue->disk->ring, sync_is_due(queue) ? 0 : 1, 0);
    const uint64_t next_ns = disk_next_due(queue->disk);
    const uint64_t now_ns = clock_ns();
    // A job that is ahead of its cap lets its queue run empty, as in fio, and then catches up.
    queue->emptying = queue->disk->capped && next_ns > now_ns;
    if (next_ns <= now_ns || queue->disk->parameters->polled)
        return ring_submit_and_wait(&queue->disk->ring, 0, 0);
    return ring_submit_and_wait(&queue->disk->ring, 1,
                                MIN(next_ns - now_ns, PACER_LONGEST_SLEEP_NS));
}

int disk_queue_run(struct disk_worker *disk, uint64_t quota)
{
    const struct disk_parameters *parameters = disk->parameters;
    const uint64_t fit = parameters->write_percent
                             ? MAX_BYTES_IN_BATCH / parameters->layout.block_bytes
                             : MAX_IN_BATCH;
    struct queue queue = {
        .disk = disk,
        .now_ns = clock_ns(),
        .quota = quota,
        .depth = parameters->depth,
        .batch = (unsigned)CLAMP(fit, 1, MAX_IN_BATCH),
    };
    const bool paced = pacer_is_set(&disk->pacer) || disk->capped;
    for (;;) {
        if (worker_phase(disk->worker) == PHASE_DRAIN)
            queue.quota = 0;
        if (queue.quota == 0 && queue.in_flight == 0)
            return 0;
        const int status = paced ? step_paced(&queue) : step_flat_out(&queue);
        if (status < 0)
            return WORKER_FAIL(disk->worker, -status,
                               "submitting to io_uring failed: %s. Try --engine sync.",
                               strerror(-status));
        if (reap(&queue) < 0 || (sync_is_due(&queue) && sync_queue(&queue) < 0))
            return -1;
    }
}
