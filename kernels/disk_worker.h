// The inside of the disk kernel: one worker's state, and its two loops.
#pragma once

#include "kernels/disk.h"
#include "kernels/fill_choice.h"
#include "kernels/pacer.h"
#include "kernels/payload.h"
#include "kernels/ring.h"

struct slot {
    uint64_t began_ns, offset;
};

struct disk_worker {
    struct worker *worker;
    const struct disk_parameters *parameters;
    struct disk_region region;
    uint64_t next_block[DISK_SIDES]; // a sequential load reads and writes at places of their own
    uint64_t random, shuffle_mask, shuffle_stride;
    struct disk_shuffle shuffle;
    uint64_t issued, writes, synced_writes;
    struct pacer pacer, caps[DISK_SIDES];
    bool capped, mixed;
    unsigned draws_left, writes_left;
    struct payload payload;
    struct fill_choice fill; // for the queue's writes
    struct ring ring;
    struct io_uring_sqe entry; // a read, lacking only its offset and buffer

    unsigned free_count;
    uint16_t free_slots[DISK_MAX_DEPTH];
    struct slot slots[DISK_MAX_DEPTH];

    struct phase_counters unsynced; // with DURABLE_IN_ROUNDS, the round so far
};

// Each issues up to `quota` operations, stops early at the drain, and returns with none in flight.
int disk_queue_run(struct disk_worker *disk, uint64_t quota);
int disk_serial_run(struct disk_worker *disk, uint64_t quota);

// Fills in what every submission entry has in common.
void disk_queue_prepare(struct disk_worker *disk, bool fixed_file, bool fixed_buffer);

// Sees through a transfer that ended with `outcome` (bytes, or a negative errno) short of its
// block.
int disk_finish_transfer(struct disk_worker *disk, bool write, char *data, uint64_t offset,
                         long outcome);

int disk_fail_sync(struct disk_worker *disk, int error_number);

// The sync of a commit, or the one that `sync_every` has made due.
int disk_sync(struct disk_worker *disk);

void disk_wrap_round(struct disk_worker *disk, enum disk_side side);

// Positions up to the next power of two are scrambled one to one, and those that land beyond the
// region are passed over. The stride is odd, so every position comes round.
static inline uint64_t disk_next_shuffled(struct disk_worker *disk)
{
    const uint64_t mask = disk->shuffle_mask;
    const unsigned half = (unsigned)__builtin_popcountll(mask) / 2 + 1;
    for (;;) {
        uint64_t block = disk->shuffle.position;
        disk->shuffle.position += disk->shuffle_stride;
        for (unsigned round = 0; round < 3; round++) {
            block =
                (block + (disk->shuffle.key >> 16 * round)) * UINT64_C(0xbf58476d1ce4e5b9) & mask;
            block ^= block >> half;
        }
        if (block < disk->region.blocks)
            return block;
    }
}

static inline uint64_t disk_next_offset(struct disk_worker *disk, enum disk_side side)
{
    const struct disk_parameters *parameters = disk->parameters;
    uint64_t block;
    if (parameters->sequential || parameters->shuffled) {
        if (disk->next_block[side] == disk->region.blocks)
            disk_wrap_round(disk, side);
        block = disk->next_block[side]++;
        if (!parameters->sequential)
            block = disk_next_shuffled(disk);
    } else {
        block = random_below(&disk->random, disk->region.blocks);
    }
    return layout_offset(&parameters->layout, disk->region.first_block + block) +
           disk->region.shift_bytes;
}

// When the next operation may start; 0 for at once.
static inline uint64_t disk_next_due(const struct disk_worker *disk)
{
    if (!disk->capped)
        return pacer_due(&disk->pacer);
    if (!disk->mixed)
        return pacer_due(&disk->caps[disk->parameters->write_percent > 0]);
    return MIN(pacer_due(&disk->caps[DISK_READS]), pacer_due(&disk->caps[DISK_WRITES]));
}

// Draws without replacement, so that every hundred operations have the exact mix, in random order.
static inline bool disk_draw_write(struct disk_worker *disk)
{
    if (disk->draws_left == 0) {
        disk->draws_left = 100;
        disk->writes_left = disk->parameters->write_percent;
    }
    const bool write = random_below(&disk->random, disk->draws_left--) < disk->writes_left;
    disk->writes_left -= write;
    return write;
}

// For an operation that is due. A side that is at its cap gives way to the other.
static inline enum disk_side disk_next_side(struct disk_worker *disk, uint64_t now_ns)
{
    bool write = disk->mixed ? disk_draw_write(disk) : disk->parameters->write_percent > 0;
    if (disk->capped) {
        if (disk->mixed && pacer_due(&disk->caps[write]) > now_ns)
            write = !write;
        pacer_take(&disk->caps[write]);
    }
    return write ? DISK_WRITES : DISK_READS;
}

static inline uint64_t disk_writes_before_sync(const struct disk_worker *disk)
{
    const uint64_t every = disk->parameters->sync_every;
    return every ? every - (disk->writes - disk->synced_writes) : UINT64_MAX;
}

static inline void disk_count_side(struct disk_worker *disk, enum disk_side side,
                                   uint64_t latency_ns)
{
    struct disk_report *report = disk->worker->report;
    if (worker_phase(disk->worker) == PHASE_WINDOW)
        histogram_add(&report->sides[side], latency_ns, 1);
}

static inline unsigned char disk_opcode(const struct disk_worker *disk, bool write)
{
    if (!write || disk->entry.opcode == IORING_OP_NOP)
        return disk->entry.opcode;
    return disk->entry.opcode == IORING_OP_READ_FIXED ? IORING_OP_WRITE_FIXED : IORING_OP_WRITE;
}

static inline struct phase_counters *disk_counters(struct disk_worker *disk)
{
    return disk->parameters->durability == DURABLE_IN_ROUNDS
               ? &disk->unsynced
               : &disk->worker->counters[worker_phase(disk->worker)];
}
