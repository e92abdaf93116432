#include "cache.h"

#include <stdlib.h>

enum {
    PAGE_BYTES = 4096,
    MAX_PAGES = 1 << 24, /* 64 GiB; files take turns in steps of a quarter of that */
    MAX_BACKLOG = 1 << 21,
};

static uint64_t touched_at[MAX_PAGES], taken_bytes;

static struct {
    uint64_t bytes;
    double done;
} backlog[MAX_BACKLOG];
static uint64_t oldest, newest, backlog_bytes;
static double room_at;

static uint64_t *stamp_of(struct range range, uint64_t offset)
{
    return &touched_at[(range.file * (MAX_PAGES / 4) + offset / PAGE_BYTES) % MAX_PAGES];
}

static bool is_held(const uint64_t *stamp, double size)
{
    return *stamp && (double)(taken_bytes - *stamp) < size;
}

bool read_cache_holds(struct range range, double size)
{
    for (uint64_t at = range.offset; at < range.offset + range.bytes; at += PAGE_BYTES)
        if (!is_held(stamp_of(range, at), size))
            return false;
    return true;
}

void read_cache_touch(struct range range, double size, bool hits_age)
{
    for (uint64_t at = range.offset; at < range.offset + range.bytes; at += PAGE_BYTES) {
        uint64_t *stamp = stamp_of(range, at);

        if (hits_age || !is_held(stamp, size))
            taken_bytes += PAGE_BYTES;
        *stamp = taken_bytes;
    }
}

double write_cache_admit(uint64_t bytes, double done, double size)
{
    backlog[newest % MAX_BACKLOG].bytes = bytes;
    backlog[newest++ % MAX_BACKLOG].done = done;
    backlog_bytes += bytes;
    while ((double)backlog_bytes > size || newest - oldest == MAX_BACKLOG) {
        room_at = backlog[oldest % MAX_BACKLOG].done;
        backlog_bytes -= backlog[oldest++ % MAX_BACKLOG].bytes;
    }
    return room_at;
}

void write_cache_empty(void)
{
    oldest = newest;
    backlog_bytes = 0;
    room_at = 0;
}
