#include "jobs/check/sealed_block.h"

#include "base/units.h"
#include "kernels/payload.h"

#include <string.h>
#include <xxhash.h>

// Unrelated data differs in about half of its bits, and one wrong sector in about 2,000.
#define MAX_FLIPPED_BITS 1024

struct sealed_block {
    uint64_t sum, run, offset;
    uint64_t noise[SEALED_BLOCK_BYTES / sizeof(uint64_t) - 3];
} __attribute__((may_alias));

static uint64_t sum_of(const struct sealed_block *block)
{
    return XXH3_64bits((const char *)block + sizeof block->sum, sizeof *block - sizeof block->sum);
}

void sealed_block_write(void *block, uint64_t run, uint64_t offset)
{
    struct sealed_block *sealed = block;
    sealed->run = run;
    sealed->offset = offset;
    uint64_t state = XXH3_64bits_withSeed(&offset, sizeof offset, run);
    for (size_t i = 0; i < COUNT_OF(sealed->noise); i++)
        sealed->noise[i] = random_next(&state);
    sealed->sum = sum_of(sealed);
}

// True for the first block with this damage.
static bool count_damage(struct damage *damage, uint64_t offset)
{
    const bool first = !known(damage->blocks);
    damage->blocks = first ? 1 : damage->blocks + 1;
    if (first)
        damage->first_offset = (double)offset;
    return first;
}

// For a block whose sum is wrong.
static void count_broken(const unsigned char *found, uint64_t run, uint64_t offset,
                         struct readback_trial *trial)
{
    struct sealed_block written;
    sealed_block_write(&written, run, offset);
    const unsigned char *expected = (const unsigned char *)&written;
    int bits = 0;
    bool zeros = true;
    bool any_sector_right = false;
    for (size_t at = 0; at < SEALED_BLOCK_BYTES; at++) {
        bits += __builtin_popcount(found[at] ^ expected[at]);
        zeros &= found[at] == 0;
        if (at % SECTOR_BYTES == 0)
            any_sector_right |= memcmp(found + at, expected + at, SECTOR_BYTES) == 0;
    }
    if (bits > MAX_FLIPPED_BITS)
        count_damage(zeros              ? &trial->stale
                     : any_sector_right ? &trial->torn
                                        : &trial->foreign,
                     offset);
    else if (count_damage(&trial->flipped, offset))
        trial->flipped.bits = bits;
}

bool sealed_block_check(const void *block, uint64_t run, uint64_t offset,
                        struct readback_trial *trial)
{
    const struct sealed_block *sealed = block;
    if (sealed->sum != sum_of(sealed))
        count_broken(block, run, offset, trial);
    else if (sealed->run != run)
        count_damage(&trial->stale, offset);
    else if (sealed->offset == offset)
        return true;
    else if (count_damage(&trial->misplaced, offset))
        trial->misplaced.source_offset = (double)sealed->offset;
    return false;
}
