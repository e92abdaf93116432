#include "kernels/extents.h"

#include <string.h>

void extents_add(struct extents *extents, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    // From the back, since extents mostly arrive in order.
    size_t after = extents->count;
    while (after > 0 && extents->items[after - 1].start > end)
        after--;
    size_t first = after;
    for (; first > 0 && extents->items[first - 1].end >= start; first--) {
        start = MIN(start, extents->items[first - 1].start);
        end = MAX(end, extents->items[first - 1].end);
    }
    const size_t later = extents->count - after;
    if (first == after)
        LIST_PUSH(*extents, {0});
    memmove(extents->items + first + 1, extents->items + after, later * sizeof *extents->items);
    extents->items[first] = (struct extent){start, end};
    extents->count = first + 1 + later;
}

uint64_t extents_bytes(const struct extents *extents)
{
    uint64_t bytes = 0;
    FOR_EACH (extent, *extents)
        bytes += extent.end - extent.start;
    return bytes;
}

struct extents extents_gaps(const struct extents *extents, uint64_t size)
{
    struct extents gaps = {0};
    uint64_t from = 0;
    FOR_EACH (extent, *extents) {
        extents_add(&gaps, from, MIN(extent.start, size));
        from = extent.end;
    }
    extents_add(&gaps, from, size);
    return gaps;
}

struct layout layout_of(const struct extents *extents, uint64_t block_bytes)
{
    struct layout layout = {.block_bytes = block_bytes};
    FOR_EACH (extent, *extents) {
        const uint64_t first = howmany(extent.start, block_bytes);
        const uint64_t end = extent.end / block_bytes;
        if (first >= end)
            continue;
        LIST_PUSH(layout.pieces, {layout.blocks, first * block_bytes});
        layout.blocks += end - first;
    }
    return layout;
}

void layout_mark(const struct layout *layout, uint64_t first, uint64_t count, struct extents *into)
{
    for (size_t i = 0; i < layout->pieces.count; i++) {
        const struct piece *piece = &layout->pieces.items[i];
        const uint64_t piece_end =
            i + 1 < layout->pieces.count ? piece[1].first_block : layout->blocks;
        const uint64_t from = MAX(first, piece->first_block);
        const uint64_t to = MIN(first + count, piece_end);
        if (from >= to)
            continue;
        const uint64_t offset = layout_offset(layout, from);
        extents_add(into, offset, offset + (to - from) * layout->block_bytes);
    }
}
