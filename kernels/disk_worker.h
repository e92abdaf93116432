// The inside of the disk kernel: one worker's state, and its two loops.
#pragma once

#include "kernels/disk.h"
#include "kernels/pacer.h"
#include "kernels/payload.h"
#include "kernels/ring.h"

struct slot {
    uint64_t began_ns, offset;
};

struct disk_worker {
    struct worker *worker;
    const struct disk_parameters *parameters;
    int fd;
    uint64_t first_block, region_blocks, next_block, random;
    uint64_t issued, writes;
    struct pacer pacer;
    struct payload payload;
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

void disk_wrap_round(struct disk_worker *disk);

static inline uint64_t disk_next_offset(struct disk_worker *disk)
{
    uint64_t block;
    if (!disk->parameters->sequential) {
        block = random_below(&disk->random, disk->region_blocks);
    } else {
        if (disk->next_block == disk->region_blocks)
            disk_wrap_round(disk);
        block = disk->next_block++;
    }
    return layout_offset(&disk->parameters->layout, disk->first_block + block);
}

static inline bool disk_next_is_write(struct disk_worker *disk)
{
    const unsigned percent = disk->parameters->write_percent;
    return percent == 100 || (percent > 0 && random_below(&disk->random, 100) < percent);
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
