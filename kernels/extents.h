// Which parts of a file hold data, and the blocks that a run may touch.
#pragma once

#include "base/alloc.h"

#include <stdint.h>

struct extent {
    uint64_t start, end;
};

// Ascending, and neither touching nor overlapping. All zeros is empty; free(items) releases it.
struct extents {
    struct extent *items;
    size_t count;
};

void extents_add(struct extents *extents, uint64_t start, uint64_t end);
uint64_t extents_bytes(const struct extents *extents);

// What lies between the extents, below `size`.
struct extents extents_gaps(const struct extents *extents, uint64_t size);

struct piece {
    uint64_t first_block, offset;
};

// The whole, aligned blocks inside some extents, numbered from 0. free(pieces.items) releases
// it.
struct layout {
    uint64_t block_bytes, blocks;
    LIST(struct piece) pieces;
};

struct layout layout_of(const struct extents *extents, uint64_t block_bytes);

uint64_t extents_blocks(const struct extents *extents, uint64_t block_bytes);

// Block `first` and as many of the `count` from there as lie right behind it.
struct extent layout_extent(const struct layout *layout, uint64_t first, uint64_t count);

// Adds blocks first..first+count to the extents.
void layout_mark(const struct layout *layout, uint64_t first, uint64_t count, struct extents *into);

// Workers get disjoint regions: each from its own start to the next worker's.
static inline uint64_t layout_region_start(const struct layout *layout, unsigned worker,
                                           unsigned workers)
{
    return layout->blocks * worker / workers;
}

static inline const struct piece *layout_piece(const struct layout *layout, uint64_t block)
{
    const struct piece *piece = layout->pieces.items;
    for (size_t count = layout->pieces.count; count > 1; count -= count / 2)
        if (piece[count / 2].first_block <= block)
            piece += count / 2;
    return piece;
}

static inline uint64_t layout_offset(const struct layout *layout, uint64_t block)
{
    const struct piece *piece = layout_piece(layout, block);
    return piece->offset + (block - piece->first_block) * layout->block_bytes;
}
