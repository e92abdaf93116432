#include "jobs/disk/read_cache.h"

#include "base/clock.h"
#include "base/progress.h"
#include "jobs/disk/burst.h"
#include "jobs/disk/contrast.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/soak.h"
#include "jobs/disk/working_set.h"
#include "kernels/payload.h"
#include "run/device_blocks.h"
#include "run/recency.h"

#define HINTED_WRITING_SECONDS 8
#define MAX_WRITING_SECONDS 65
#define MAX_GROWN_BYTES (3.5 * GIB) // the usual span where there is plenty of room
#define GROWTH 0.3
#define COLD_SECONDS 8 // of writing, beyond what the cache holds: enough for all the reads to come
#define CURVE_STEP 1.3

// Writes new space until the file has this much. For a cache that has been `seen`, it may go beyond
// the usual span. False if it could not grow at all.
static bool grow_to(struct disk_session *session, double bytes, bool seen, uint64_t deadline_ns)
{
    struct target *target = &session->target;
    const uint64_t before = extents_bytes(&target->written);
    const double rate = disk_soaked_rate(&session->below);
    const struct disk_load load = disk_soaking_load(session, rate);
    // A write cache takes in a moment what its medium will need long for.
    const double in_time =
        (double)before +
        rate * (seconds_of(deadline_ns) - seconds_of(MAX(clock_ns(), session->below.drained_ns)));
    const double wanted = fmin(bytes, in_time);
    if (seen && wanted > (double)target->size && target->kind == TARGET_DIRECTORY &&
        !session->mode.target.size)
        target_resize(target, (uint64_t)fmax(fmin(wanted, MAX_GROWN_BYTES), (double)target->size));
    session->below.overwriting = false;
    progress_activity("writing to %s, to get behind a cache", target->path);
    while (!session->stopped && clock_ns() < deadline_ns) {
        struct disk_load rest = load;
        rest.ops = (uint64_t)fmax(
            (wanted - (double)extents_bytes(&target->written)) / (double)load.block_bytes, 0);
        rest.ops = MIN(rest.ops, disk_unwritten_blocks(target, load.block_bytes));
        if (rest.ops <= load.depth)
            break;
        schema_free(&measurement_schema, disk_round(session, &rest, 1));
    }
    return !session->stopped && extents_bytes(&target->written) > before;
}

// Blocks of every age, from the newest back. The cache ends where they turn slow for good.
static void trace_edge(struct look *look, const struct shape *shape, struct cache_below *cache)
{
    const uint64_t all = look_data_bytes(look);
    const struct extents ages = recency_slice(&look->session->below.recency, 0, all);
    const double slow = shape_dividing_rate(shape);
    const uint64_t step = CLAMP((uint64_t)(shape->oldest * GLIMPSE_SECONDS), look->slice_bytes / 4,
                                look->slice_bytes);
    struct shape brief = *shape;
    brief.load.ops =
        MIN(brief.load.ops,
            (uint64_t)(shape->oldest * GLIMPSE_SECONDS) / brief.load.block_bytes + GLIMPSE_DEPTH);
    // In some caches a hit pushes other blocks out too, so the look's reads count towards an age.
    const double oldest_age = (double)all + look->moved_bytes;
    double most = oldest_age;
    for (uint64_t age = step; age <= all;
         age = MAX(age + step, (uint64_t)((double)age * CURVE_STEP))) {
        const struct extents slice = recency_slice(&ages, all - age, all - age + step);
        const double rate = look_read(look, &brief, &slice);
        free(slice.items);
        LIST_PUSH(cache->working_set_bytes, (double)age);
        LIST_PUSH(cache->working_set_bytes_per_second, rate);
        if (rate > slow) {
            cache->least_bytes = (double)(age - step);
            most = oldest_age;
        } else {
            most = fmin(most, (double)age + look->moved_bytes);
        }
    }
    LIST_PUSH(cache->working_set_bytes, (double)all + 1);
    LIST_PUSH(cache->working_set_bytes_per_second, shape->oldest);
    cache->most_bytes = most;
    free(ages.items);
}

static void describe(struct cache_below *cache, enum cache_sign sign, const struct shape *shape,
                     double medium)
{
    cache->sign = sign;
    cache->block_bytes = shape->load.block_bytes;
    cache->bytes_per_second = shape_hot_rate(shape);
    cache->medium_bytes_per_second = medium;
}

static void grow_behind(const struct look *look, bool sized, uint64_t deadline_ns)
{
    struct disk_below *below = &look->session->below;
    const uint64_t all = look_data_bytes(look);
    const double held = sized ? below->read_cache->most_bytes : (double)all;
    const double cold = fmin(COLD_SECONDS * disk_soaked_rate(below), 2 * held);
    // Writing pushes nothing out of a cache that takes no writes: what was read stays the hottest.
    const uint64_t staying = sized ? 0 : MIN((uint64_t)look->moved_bytes, all);
    const struct extents read = recency_slice(&below->recency, all - staying, all);
    grow_to(look->session, held + cold, sized, deadline_ns + ns_of(COLD_SECONDS));
    FOR_EACH (extent, read)
        recency_touch(&below->recency, extent);
    free(read.items);
    below->hot_bytes = fmax(below->hot_bytes, fmin(held, (double)look_data_bytes(look) - cold));
}

static void get_behind(struct look *look, bool may_write, uint64_t deadline_ns)
{
    struct disk_session *session = look->session;
    struct cache_below *cache = session->below.read_cache;
    const struct shape *shape = look_clearer_shape(look);
    const bool sized = shape_holds_writes(shape);
    describe(cache, sized ? CACHE_OLDEST_BLOCKS : CACHE_SECOND_READ, shape, shape->oldest);
    if (sized) {
        trace_edge(look, shape, cache);
        session->below.hot_bytes = cache->most_bytes;
        // Earlier looks may have aged the blocks at the edge, which then seems nearer than it is.
        cache->most_bytes += look->earlier_bytes;
    }
    if (may_write)
        grow_behind(look, sized, deadline_ns);
    // What the glimpses have read may be hot.
    session->below.read_bytes[true] = look->moved_bytes;
    session->below.cached_rate[false] = shape_dividing_rate(&look->small);
    session->below.cached_rate[true] = shape_dividing_rate(&look->large);
    working_set_reserve_cold(session);
    cache->passed = session->below.cold.count > 0;
}

// Even the oldest blocks may be in a second, larger cache.
static void consult_device(const struct look *look)
{
    struct disk_session *session = look->session;
    struct disk_below *below = &session->below;
    struct cache_below *cache = below->read_cache;
    const double block = (double)look->small.load.block_bytes;
    if (session->stopped || session->target.kind == TARGET_DEVICE ||
        look->small.oldest < block * MEMORY_IOPS / 4 ||
        !working_set_await(session, &look->small.load))
        return;
    const struct cold_reference reference =
        device_cold_reference(&session->target, below->cold.count ? &below->cold : &below->recency);
    cache->device_read = reference.taken;
    if (!reference.is_colder)
        return;
    schema_clear(&cache_below_schema, cache);
    describe(cache, CACHE_DEVICE_BLOCKS, &look->small, block / reference.cold_ns * 1e9);
    cache->bytes_per_second = block / reference.own_ns * 1e9;
    cache->device_read = true;
}

// No one knows when an existing file was last read, so its reading starts anywhere.
static void order_at_random(struct disk_session *session)
{
    const struct extents *written = &session->target.written;
    uint64_t random = random_seed();
    const uint64_t split = random_below(&random, extents_bytes(written) / MIB + 1) * MIB;
    const struct extents front = recency_slice(written, 0, split);
    struct extents *recency = &session->below.recency;
    free(recency->items);
    *recency = recency_slice(written, split, UINT64_MAX);
    FOR_EACH (extent, front)
        LIST_PUSH(*recency, extent);
    free(front.items);
}

bool disk_find_read_cache(struct disk_session *session, bool may_write)
{
    struct cache_below *cache = session->below.read_cache = schema_new(&cache_below_schema);
    struct look look = {session};
    if (!session->target.writable)
        order_at_random(session);
    if (!working_set_await(session, &(struct disk_load){DISK_SEQ_READ}))
        return false;
    progress_activity("looking for a cache below %s", session->target.path);
    const uint64_t began_ns = clock_ns();
    bool cold = look_oldest_are_cold(&look);
    // Even slower blocks may come from a larger cache, or be slow by chance.
    struct look first_reads = look;
    if (cold) {
        first_reads.small.again = first_reads.small.newest = look.small.oldest;
        first_reads.large.again = first_reads.large.newest = look.large.oldest;
    }
    const double lead = look_lead_over_writes(&first_reads);
    // Behind a server's cache, reads may well be quicker than its durable writes.
    const bool certain = look_is_certain(&first_reads, lead) &&
                         !(cold && look_lost_lead(&look, look_more_lopsided(&first_reads)));
    const struct shape lopsided = *look_more_lopsided(&first_reads);
    look.moved_bytes = first_reads.moved_bytes;
    cold &= !certain;
    const double soaked =
        rounds_stretch(&session->below.soak, 0, session->below.soak.count).seconds;
    const uint64_t deadline_ns =
        began_ns + ns_of(certain || cold ? MAX_WRITING_SECONDS - fmin(soaked, BURST_SECONDS)
                                         : HINTED_WRITING_SECONDS);
    while (!cold && may_write && (certain || lead >= CONTRAST) &&
           grow_to(session, (double)look_data_bytes(&look) * (1 + GROWTH), certain, deadline_ns))
        cold = look_oldest_are_cold(&look) && (!certain || look_lost_lead(&look, &lopsided));
    if (cold)
        get_behind(&look, may_write, MAX(deadline_ns, clock_ns()));
    else if (certain)
        describe(cache, CACHE_SLOW_WRITES, &lopsided, lopsided.overwrite);
    consult_device(&look);
    cache->checked_bytes = (double)extents_bytes(&session->target.written);
    if (cache->sign && !cache->passed)
        cache->least_bytes = cache->checked_bytes;
    return !session->stopped;
}
