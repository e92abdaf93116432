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

uint64_t extents_blocks(const struct extents *extents, uint64_t block_bytes)
{
    const struct layout layout = layout_of(extents, block_bytes);
    free(layout.pieces.items);
    return layout.blocks;
}

struct extent layout_extent(const struct layout *layout, uint64_t first, uint64_t count)
{
    const struct piece *next = layout_piece(layout, first) + 1;
    const uint64_t end =
        next < layout->pieces.items + layout->pieces.count ? next->first_block : layout->blocks;
    const uint64_t offset = layout_offset(layout, first);
    return (struct extent){offset, offset + MIN(count, end - first) * layout->block_bytes};
}

void layout_mark(const struct layout *layout, uint64_t first, uint64_t count, struct extents *into)
{
    for (const uint64_t end = MIN(first + count, layout->blocks); first < end;) {
        const struct extent extent = layout_extent(layout, first, end - first);
        extents_add(into, extent.start, extent.end);
        first += (extent.end - extent.start) / layout->block_bytes;
    }
}
