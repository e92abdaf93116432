#include "run/recency.h"

static void append(struct extents *recency, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    if (recency->count > 0 && recency->items[recency->count - 1].end == start)
        recency->items[recency->count - 1].end = end;
    else
        LIST_PUSH(*recency, {start, end});
}

void recency_forget(struct extents *recency, struct extent extent)
{
    struct extents rest = {0};
    FOR_EACH (old, *recency) {
        append(&rest, old.start, MIN(old.end, extent.start));
        append(&rest, MAX(old.start, extent.end), old.end);
    }
    free(recency->items);
    *recency = rest;
}

void recency_touch(struct extents *recency, struct extent extent)
{
    recency_forget(recency, extent);
    append(recency, extent.start, extent.end);
}

struct extents recency_slice(const struct extents *recency, uint64_t from, uint64_t to)
{
    struct extents slice = {0};
    uint64_t at = 0;
    FOR_EACH (extent, *recency) {
        const uint64_t next = at + extent.end - extent.start;
        append(&slice, extent.start + CLAMP(from, at, next) - at,
               extent.start + CLAMP(to, at, next) - at);
        at = next;
    }
    return slice;
}
