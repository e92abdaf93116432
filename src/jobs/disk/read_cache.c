#include "jobs/disk/read_cache.h"

#include "base/clock.h"
#include "base/progress.h"
#include "jobs/disk/burst.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/working_set.h"
#include "kernels/payload.h"
#include "run/device_blocks.h"
#include "run/recency.h"

#define GLIMPSE_SECONDS 0.1
#define DEPTH 4
#define SMALL_BLOCK 4096
#define SMALL_OPS 3000
#define LARGE_BLOCK (256 * KIB)
#define SLICE_BYTES (64 * MIB)
#define MIN_SLICE_BYTES (256 * KIB)
#define SLICES 8 // at least, in a file

// Noise only slows a glimpse, so each kind counts at its best, and a contrast must survive them
// all.
#define CONTRAST 2.0
#define CONFIRMING_TRIES 4

// Plain disks read up to a few times faster than they write, and memory cards far more, but slowly.
#define CERTAIN_CONTRAST 8.0
#define MEMORY_IOPS 5000
#define MEMORY_BYTES_PER_SECOND 400e6
// A file server keeps in memory what it has just been sent.
#define SERVER_CONTRAST 1.5

#define HINTED_WRITING_SECONDS 8
#define MAX_WRITING_SECONDS 65
#define MAX_GROWN_BYTES (6.0 * GIB)
#define GROWTH 0.3
#define COLD_SECONDS 8 // of writing, beyond what the cache holds: enough for all the reads to come
#define CURVE_STEP 1.3

// Small random reads show a cache before a medium that is short of IOPS, and large ones before a
// medium that is short of bandwidth. The rates are in bytes a second.
struct shape {
    struct disk_load load;
    double oldest, again, newest, overwrite;
    bool fits_cpu_cache;
    uint64_t again_ops; // the most that a second read has covered
};

struct look {
    struct disk_session *session;
    struct shape small, large;
    uint64_t slice_bytes;
    double moved_bytes;  // by glimpses since the last writing, which push old blocks out too
    double spoilt_bytes; // that count as new since then, though only some of their blocks were read
};

static uint64_t data_bytes(const struct look *look)
{
    return extents_bytes(&look->session->below.recency);
}

// A glimpse can run on a cgroup's saved allowance.
static double within_rules(const struct disk_session *session, const struct disk_load *load,
                           double rate)
{
    FOR_EACH (rule, session->rules) {
        if (rule->kind == LIMIT_READ_BYTES)
            rate = fmin(rate, rule->value);
        if (rule->kind == LIMIT_READ_OPS)
            rate = fmin(rate, rule->value * (double)load->block_bytes);
    }
    return rate;
}

// Goes through the span at most once. Returns the rate, or NAN, and leaves in `ops` what was done.
static double glimpse(struct look *look, struct disk_load *load, const struct extents *span)
{
    const struct window_plan plan = {.seconds = GLIMPSE_SECONDS,
                                     .interval_seconds = GLIMPSE_SECONDS / 16};
    const uint64_t blocks = extents_blocks(span, load->block_bytes);
    const uint64_t threads = disk_load_threads(look->session, load);
    load->span = span;
    load->ops = MIN(load->ops, blocks);
    if (look->session->stopped || load->ops < threads)
        return NAN;
    struct measurement *run = disk_run_awake(look->session, load, &plan);
    if (!run)
        return NAN;
    const double flush = fmin(fmax(run->disk->sync_seconds, 0), look->session->below.flush_seconds);
    const struct disk_counters *whole = &run->disk->counters;
    const double rate = disk_write_percent(load)
                            ? whole->issued_write_bytes / (whole->seconds - flush)
                            : run->bytes / run->seconds;
    load->ops = MAX((uint64_t)whole->issued_ops, threads);
    look->moved_bytes += whole->issued_read_bytes;
    schema_free(&measurement_schema, run);
    return disk_write_percent(load) ? rate : within_rules(look->session, load, rate);
}

static double read_slice(struct look *look, const struct shape *shape, const struct extents *slice)
{
    struct disk_shuffle shuffle = {random_seed() | 1};
    struct disk_load load = shape->load;
    load.shuffle = load.test == DISK_RAND_READ ? &shuffle : NULL;
    return glimpse(look, &load, slice);
}

static void read_twice(struct look *look, struct shape *shape, const struct extents *slice)
{
    struct disk_shuffle shuffle = {random_seed() | 1};
    struct disk_load load = shape->load;
    load.shuffle = load.test == DISK_RAND_READ ? &shuffle : NULL;
    shape->oldest = fmax(shape->oldest, glimpse(look, &load, slice));
    // A first read that was held up covers so little that a limit lets the second through at once.
    if (2 * load.ops < shape->again_ops)
        return;
    shape->again = load.ops > 2 * shape->again_ops ? NAN : shape->again;
    shape->again_ops = MAX(shape->again_ops, load.ops);
    shuffle.position = 0;
    shape->again = fmax(shape->again, glimpse(look, &load, slice));
}

static double hot_rate(const struct shape *shape)
{
    return fmax(shape->again, shape->newest);
}

// Rereading a few megabytes from a device that is itself memory gains from the CPU's cache.
static double contrast(const struct shape *shape)
{
    const bool flattered = shape->fits_cpu_cache && shape->oldest >= MEMORY_BYTES_PER_SECOND;
    return hot_rate(shape) / shape->oldest / (flattered ? CONTRAST : 1);
}

// INFINITY where the cache makes no difference.
static double between_hot_and_cold(const struct shape *shape)
{
    return contrast(shape) >= CONTRAST ? sqrt(shape->oldest * hot_rate(shape)) : INFINITY;
}

static void try_oldest(struct look *look, struct shape *shape)
{
    struct extents *recency = &look->session->below.recency;
    // Scattered reads spoil all of their slice, so it is a small one.
    const bool scattered = shape->load.test == DISK_RAND_READ;
    const struct extents oldest =
        recency_slice(recency, 0, look->slice_bytes / (scattered ? 4 : 1));
    read_twice(look, shape, &oldest);
    for (size_t i = 0; scattered && i < oldest.count; i++)
        recency_touch(recency, oldest.items[i]);
    look->spoilt_bytes += scattered ? (double)extents_bytes(&oldest) : 0;
    free(oldest.items);
}

static struct shape *clearer_shape(struct look *look)
{
    return contrast(&look->large) > contrast(&look->small) ? &look->large : &look->small;
}

static struct shape untried(const struct look *look, enum disk_test test, uint64_t block_bytes,
                            uint64_t ops)
{
    const struct disk_load load = {test, .block_bytes = block_bytes, .depth = DEPTH, .workers = 1,
                                   .ops = ops};
    return (struct shape){load, NAN, NAN, NAN, NAN, look->slice_bytes < SLICE_BYTES};
}

// Whether the cache keeps what is written, and not only what is read.
static bool holds_writes(const struct shape *shape)
{
    return shape->newest >= CONTRAST * shape->oldest;
}

// Whether the oldest blocks are slower than the newest, or than themselves a moment later.
static bool oldest_are_cold(struct look *look)
{
    const uint64_t all = data_bytes(look);
    look->slice_bytes = MIN(all / SLICES, SLICE_BYTES);
    look->moved_bytes = look->spoilt_bytes = 0;
    const uint64_t unit = MAX(look->session->target.alignment, SMALL_BLOCK);
    const uint64_t large = CLAMP(look->slice_bytes / 16 / unit * unit, unit, LARGE_BLOCK);
    look->small = untried(look, DISK_RAND_READ, unit, SMALL_OPS);
    look->large = untried(look, DISK_SEQ_READ, large, UINT64_MAX);
    if (look->slice_bytes < MIN_SLICE_BYTES)
        return false;
    // These can be read for the first time only once, so each shape has its own.
    if (look->session->target.writable) {
        const uint64_t split = all - look->slice_bytes / 4;
        const struct extents scattered = recency_slice(&look->session->below.recency, split, all);
        const struct extents scanned =
            recency_slice(&look->session->below.recency, split - look->slice_bytes, split);
        look->small.newest = read_slice(look, &look->small, &scattered);
        look->large.newest = read_slice(look, &look->large, &scanned);
        free(scattered.items);
        free(scanned.items);
    }
    try_oldest(look, &look->large);
    try_oldest(look, &look->small);
    for (int tries = 1; tries < CONFIRMING_TRIES && contrast(clearer_shape(look)) >= CONTRAST;
         tries++)
        try_oldest(look, clearer_shape(look));
    return contrast(clearer_shape(look)) >= CONTRAST;
}

static double write_contrast(const struct shape *shape)
{
    return fmax(shape->oldest, hot_rate(shape)) / shape->overwrite;
}

static struct shape *more_lopsided(struct look *look)
{
    return write_contrast(&look->large) > write_contrast(&look->small) ? &look->large
                                                                       : &look->small;
}

static void try_overwrites(struct look *look, struct shape *shape)
{
    const uint64_t all = data_bytes(look);
    const struct extents newest =
        recency_slice(&look->session->below.recency, all - look->slice_bytes, all);
    struct disk_load load = shape->load;
    load.test = load.test == DISK_SEQ_READ ? DISK_SEQ_WRITE : DISK_RAND_WRITE;
    shape->overwrite = fmax(shape->overwrite, glimpse(look, &load, &newest));
    free(newest.items);
}

// By how much reads outrun durable overwrites, as they do if a cache holds the whole file.
static double lead_over_writes(struct look *look)
{
    const struct disk_session *session = look->session;
    if (!session->target.writable || disk_has_write_rule(session) ||
        look->slice_bytes < MIN_SLICE_BYTES)
        return NAN;
    if (session->below.write_cache) {
        look->large.overwrite = session->below.write_cache->medium_bytes_per_second;
        return write_contrast(&look->large);
    }
    if (session->below.soak.count == 0)
        disk_time_flushes(look->session);
    try_overwrites(look, &look->large);
    try_overwrites(look, &look->small);
    for (int tries = 1;
         tries < CONFIRMING_TRIES && write_contrast(more_lopsided(look)) >= SERVER_CONTRAST;
         tries++) {
        struct shape *shape = more_lopsided(look);
        const struct extents oldest = recency_slice(&session->below.recency, 0, look->slice_bytes);
        shape->again = fmax(shape->again, read_slice(look, shape, &oldest));
        free(oldest.items);
        try_overwrites(look, shape);
    }
    return write_contrast(more_lopsided(look));
}

static bool is_certain(const struct look *look, double lead)
{
    if (look->session->target.mount->network)
        return lead >= SERVER_CONTRAST;
    return lead >= CERTAIN_CONTRAST &&
           (hot_rate(&look->small) >= MEMORY_IOPS * (double)look->small.load.block_bytes ||
            hot_rate(&look->large) >= MEMORY_BYTES_PER_SECOND);
}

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
    const uint64_t all = data_bytes(look);
    const struct extents ages = recency_slice(&look->session->below.recency, 0, all);
    const double slow = between_hot_and_cold(shape);
    const uint64_t step = CLAMP((uint64_t)(shape->oldest * GLIMPSE_SECONDS), look->slice_bytes / 4,
                                look->slice_bytes);
    struct shape brief = *shape;
    brief.load.ops =
        MIN(brief.load.ops,
            (uint64_t)(shape->oldest * GLIMPSE_SECONDS) / brief.load.block_bytes + DEPTH);
    const double moved_before = look->moved_bytes;
    double most = (double)all + moved_before;
    for (uint64_t age = step; age <= all;
         age = MAX(age + step, (uint64_t)((double)age * CURVE_STEP))) {
        const struct extents slice = recency_slice(&ages, all - age, all - age + step);
        const double rate = read_slice(look, &brief, &slice);
        free(slice.items);
        LIST_PUSH(cache->working_set_bytes, (double)age);
        LIST_PUSH(cache->working_set_bytes_per_second, rate);
        if (rate > slow) {
            cache->least_bytes = fmax((double)(age - step) - look->spoilt_bytes, 0);
            most = (double)all + moved_before;
        } else {
            most = fmin(most, (double)age + look->moved_bytes - moved_before);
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
    cache->bytes_per_second = hot_rate(shape);
    cache->medium_bytes_per_second = medium;
}

static void get_behind(struct look *look, bool may_write, uint64_t deadline_ns)
{
    struct disk_session *session = look->session;
    struct cache_below *cache = session->below.read_cache;
    const struct shape *shape = clearer_shape(look);
    const bool sized = holds_writes(shape);
    describe(cache, sized ? CACHE_OLDEST_BLOCKS : CACHE_SECOND_READ, shape, shape->oldest);
    if (sized)
        trace_edge(look, shape, cache);
    if (may_write) {
        const double held = sized ? cache->most_bytes : (double)data_bytes(look);
        const double cold = fmin(COLD_SECONDS * disk_soaked_rate(&session->below), 2 * held);
        grow_to(session, held + cold, sized, deadline_ns + ns_of(COLD_SECONDS));
    }
    // What the glimpses have read is hot, if nothing has been written since.
    session->below.read_bytes[true] = look->moved_bytes;
    session->below.cached_rate[false] = between_hot_and_cold(&look->small);
    session->below.cached_rate[true] = between_hot_and_cold(&look->large);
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
    bool cold = oldest_are_cold(&look);
    // A quick second read leaves open whether the first came from a larger cache.
    struct look first_reads = look;
    if (cold) {
        first_reads.small.again = look.small.oldest;
        first_reads.large.again = look.large.oldest;
    }
    const double lead =
        cold && holds_writes(clearer_shape(&look)) ? NAN : lead_over_writes(&first_reads);
    const bool certain = is_certain(&first_reads, lead);
    const struct shape lopsided = *more_lopsided(&first_reads);
    cold &= !certain;
    const double soaked =
        rounds_stretch(&session->below.soak, 0, session->below.soak.count).seconds;
    const uint64_t deadline_ns =
        began_ns + ns_of(certain || cold ? MAX_WRITING_SECONDS - fmin(soaked, BURST_SECONDS)
                                         : HINTED_WRITING_SECONDS);
    while (!cold && may_write && (certain || lead >= CONTRAST) &&
           grow_to(session, (double)data_bytes(&look) * (1 + GROWTH), certain, deadline_ns))
        cold = oldest_are_cold(&look) && (!certain || holds_writes(clearer_shape(&look)));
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
