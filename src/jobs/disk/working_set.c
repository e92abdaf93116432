#include "jobs/disk/working_set.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "kernels/payload.h"
#include "run/recency.h"

#define TURNS 8 // in which several workers are taken to have gone through their regions
#define TURN_BYTES (32 * MIB)
#define MAX_DRAINING_SECONDS 90
#define DRAINING_MARGIN 1.05

// What the cache may hold of the newest data. If its size is not known, that is all that was read.
static uint64_t hot_bytes(const struct disk_below *below)
{
    const bool sized = known(below->read_cache->most_bytes);
    return (uint64_t)fmin(sized ? below->hot_bytes : below->read_bytes[true],
                          (double)extents_bytes(&below->recency));
}

void working_set_reserve_cold(struct disk_session *session)
{
    struct disk_below *below = &session->below;
    const uint64_t cold = extents_bytes(&below->recency) - hot_bytes(below);
    const struct extents oldest = recency_slice(&below->recency, 0, cold / 2);
    FOR_EACH (extent, oldest) {
        extents_add(&below->cold, extent.start, extent.end);
        recency_forget(&below->recency, extent);
    }
    free(oldest.items);
    below->shuffle = (struct disk_shuffle){random_seed() | 1};
}

static struct extents span_behind_cache(struct disk_session *session, struct disk_load *load)
{
    struct disk_below *below = &session->below;
    const uint64_t threads = disk_load_threads(session, load);
    const uint64_t all = extents_bytes(&below->recency);
    // One thread that goes round it all finds each block evicted by those after it.
    if (load->test == DISK_SEQ_READ)
        return recency_slice(&below->recency, 0,
                             threads > 1 && hot_bytes(below) < all ? all - hot_bytes(below) : all);
    if (disk_traits[load->test].write_percent == 100)
        return recency_slice(&below->recency, all - MAX(hot_bytes(below), all / 2), all);
    load->shuffle = &below->shuffle;
    return recency_slice(&below->cold, 0, UINT64_MAX);
}

struct extents working_set_choose(struct disk_session *session, struct disk_load *load)
{
    struct disk_below *below = &session->below;
    struct extents span = {0};
    if (load->span || disk_load_has_own_files(load) || session->mode.no_op)
        return span;
    if (load->test != DISK_SEQ_WRITE && below->cold.count)
        span = span_behind_cache(session, load);
    else if (load->test == DISK_SEQ_WRITE && below->overwriting && !load->once)
        span = recency_slice(&below->recency, 0, UINT64_MAX);
    if (span.count && extents_blocks(&span, load->block_bytes) < disk_load_threads(session, load)) {
        below->reread[false] = below->reread[true] = true;
        load->shuffle = NULL;
        load->overwrite |= load->test == DISK_SEQ_WRITE; // it has no new space to fall back on
        span.count = 0;
    }
    return span;
}

bool working_set_await(struct disk_session *session, const struct disk_load *load)
{
    const uint64_t drained_ns = session->below.drained_ns;
    if (disk_traits[load->test].write_percent == 100 || session->mode.no_op ||
        drained_ns <= clock_ns())
        return true;
    progress_activity("waiting for the write cache below %s to empty", session->target.path);
    while (clock_ns() < drained_ns && !interrupt_signal()) {
        clock_sleep_until(clock_ns() + 20 * NS_PER_MS);
        progress_tick();
    }
    if (interrupt_signal())
        disk_session_stop(session, "preparation", &(struct error){0});
    return !session->stopped;
}

static void add_to_backlog(struct disk_below *below, const struct disk_load *load, double bytes)
{
    const struct cache_below *cache = below->write_cache;
    const bool scattered = !disk_traits[load->test].sequential && below->held_rate[false] > 0;
    const double rate = scattered ? below->held_rate[false] : cache->medium_bytes_per_second;
    const double now = seconds_of(clock_ns());
    const double backlog = fmax(seconds_of(below->drained_ns) - now, 0) + bytes / rate;
    below->drained_ns = ns_of(now + fmin(fmin(backlog, DRAINING_MARGIN * cache->most_bytes / rate),
                                         MAX_DRAINING_SECONDS));
}

static void touch_blocks(struct extents *recency, const struct layout *layout,
                         const struct disk_region *region, uint64_t from, uint64_t to)
{
    while (from < to) {
        const uint64_t at = from % region->blocks;
        const struct extent extent =
            layout_extent(layout, region->first_block + at, MIN(to - from, region->blocks - at));
        recency_touch(recency, extent);
        from += (extent.end - extent.start) / layout->block_bytes;
    }
}

static void record_order(struct extents *recency, const struct disk_group *group,
                         const struct worker_pool *pool)
{
    const struct layout *layout = &group->parameters.layout;
    const unsigned workers = group->group.workers;
    const struct disk_report *one = pool_worker(pool, 0)->report;
    const uint64_t turns = CLAMP(one->issued * layout->block_bytes / TURN_BYTES, 1, TURNS);
    for (uint64_t turn = 0; turn < turns; turn++) {
        for (unsigned i = 0; i < workers; i++) {
            const struct disk_report *report = pool_worker(pool, i)->report;
            const uint64_t start = layout_region_start(layout, i, workers);
            const struct disk_region region = {
                .first_block = start,
                .blocks = layout_region_start(layout, i + 1, workers) - start};
            const uint64_t lap = MIN(report->issued, region.blocks);
            const uint64_t first = report->issued - lap;
            touch_blocks(recency, layout, &region, first + lap * turn / turns,
                         first + lap * (turn + 1) / turns);
        }
    }
}

static void record_reads(struct disk_below *below, const struct disk_load *load, unsigned threads,
                         double bytes, double span_bytes)
{
    const bool sequential = disk_traits[load->test].sequential;
    const double most = below->read_cache->most_bytes;
    // Workers that share a shuffle leave some of its places out.
    below->read_bytes[sequential] += bytes * (sequential ? 1 : (double)(threads | 1) / threads);
    // One thread's span is all that it goes round, which large blocks may not find all of.
    const bool whole = !sequential || threads == 1;
    const double lap = whole ? span_bytes : (double)extents_bytes(&below->recency);
    below->reread[sequential] |= (below->read_bytes[sequential] > lap && !(lap > most)) ||
                                 (!whole && bytes > span_bytes && !(span_bytes > most));
}

void working_set_record(struct disk_session *session, const struct disk_load *load,
                        const struct disk_group *group, const struct worker_pool *pool)
{
    struct disk_below *below = &session->below;
    const struct disk_traits *traits = &disk_traits[load->test];
    if (session->mode.no_op)
        return;
    double bytes = 0;
    for (unsigned i = 0; i < group->group.workers; i++) {
        const struct disk_report *report = pool_worker(pool, i)->report;
        bytes += (double)(report->issued * load->block_bytes);
        if (load->shuffle)
            load->shuffle->position = MAX(load->shuffle->position, report->shuffle_position);
    }
    if (load->test == DISK_SEQ_WRITE || (load->test == DISK_SEQ_READ && load->span))
        record_order(&below->recency, group, pool);
    if (traits->write_percent < 100 && below->cold.count)
        record_reads(below, load, group->group.workers, bytes,
                     (double)(group->parameters.layout.blocks * load->block_bytes));
    if (traits->write_percent > 0 && below->write_cache)
        add_to_backlog(below, load, bytes);
}

void working_set_free(struct disk_below *below)
{
    rounds_free(&below->soak);
    schema_free(&cache_below_schema, below->write_cache);
    schema_free(&cache_below_schema, below->read_cache);
    free(below->recency.items);
    free(below->cold.items);
    *below = (struct disk_below){0};
}
