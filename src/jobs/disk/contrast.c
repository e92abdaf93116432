#include "jobs/disk/contrast.h"

#include "jobs/disk/round.h"
#include "jobs/disk/soak.h"
#include "kernels/payload.h"
#include "run/recency.h"

#define SMALL_OPS 3000
#define LARGE_BLOCK (256 * KIB)
#define SLICE_BYTES (64 * MIB)
#define MIN_SLICE_BYTES (256 * KIB)
#define SLICES 8 // at least, in a file

// Noise only slows a glimpse, so each kind counts at its best, and a contrast must survive them
// all.
#define CONFIRMING_TRIES 4
#define MAX_TRIES 12

// Plain disks read up to a few times faster than they write, and memory cards far more, but slowly.
#define CERTAIN_CONTRAST 8.0
#define MEMORY_BYTES_PER_SECOND 400e6
// A file server keeps in memory what it has just been sent.
#define SERVER_CONTRAST 1.5

uint64_t look_data_bytes(const struct look *look)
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

double look_read(struct look *look, const struct shape *shape, const struct extents *slice)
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

double shape_hot_rate(const struct shape *shape)
{
    return fmax(shape->again, shape->newest);
}

// Rereading a few megabytes from a device that is itself memory gains from the CPU's cache.
static double contrast(const struct shape *shape)
{
    const bool flattered = shape->fits_cpu_cache && shape->oldest >= MEMORY_BYTES_PER_SECOND;
    return shape_hot_rate(shape) / shape->oldest / (flattered ? CONTRAST : 1);
}

double shape_dividing_rate(const struct shape *shape)
{
    return contrast(shape) >= CONTRAST ? sqrt(shape->oldest * shape_hot_rate(shape)) : INFINITY;
}

static void try_oldest(struct look *look, struct shape *shape)
{
    struct extents *recency = &look->session->below.recency;
    // Scattered reads leave their slice neither hot nor cold, so it is a small one, and given up.
    const bool scattered = shape->load.test == DISK_RAND_READ;
    const struct extents oldest =
        recency_slice(recency, 0, look->slice_bytes / (scattered ? 4 : 1));
    read_twice(look, shape, &oldest);
    for (size_t i = 0; scattered && i < oldest.count; i++)
        recency_forget(recency, oldest.items[i]);
    free(oldest.items);
}

struct shape *look_clearer_shape(struct look *look)
{
    return contrast(&look->large) > contrast(&look->small) ? &look->large : &look->small;
}

static struct shape untried(const struct look *look, enum disk_test test, uint64_t block_bytes,
                            uint64_t ops)
{
    const struct disk_load load = {test, .block_bytes = block_bytes, .depth = GLIMPSE_DEPTH,
                                   .workers = 1, .ops = ops};
    return (struct shape){load, NAN, NAN, NAN, NAN, look->slice_bytes < SLICE_BYTES};
}

bool shape_holds_writes(const struct shape *shape)
{
    return shape->newest >= CONTRAST * shape->oldest;
}

// The newest blocks were read first, perhaps on the last of some credit. Where second reads show no
// cache, some are written afresh, and must be quick again.
static void confirm_newest(struct look *look, struct shape *shape)
{
    if (!shape_holds_writes(shape) || shape->again >= CONTRAST * shape->oldest)
        return;
    const struct extents *recency = &look->session->below.recency;
    const uint64_t from = look_data_bytes(look) - look->slice_bytes;
    const struct extents newest = recency_slice(recency, from, UINT64_MAX);
    struct disk_load write = look->large.load;
    write.test = DISK_SEQ_WRITE;
    glimpse(look, &write, &newest);
    const struct extents written = recency_slice(&newest, 0, write.ops * write.block_bytes);
    shape->newest = look_read(look, shape, &written);
    free(written.items);
    free(newest.items);
}

bool look_oldest_are_cold(struct look *look)
{
    const uint64_t all = look_data_bytes(look);
    look->slice_bytes = MIN(all / SLICES, SLICE_BYTES);
    look->earlier_bytes += look->moved_bytes;
    look->moved_bytes = 0;
    const uint64_t unit = MAX(look->session->target.alignment, RANDOM_BLOCK);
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
        look->small.newest = look_read(look, &look->small, &scattered);
        look->large.newest = look_read(look, &look->large, &scanned);
        free(scattered.items);
        free(scanned.items);
    }
    try_oldest(look, &look->large);
    try_oldest(look, &look->small);
    confirm_newest(look, &look->large);
    confirm_newest(look, &look->small);
    for (int tries = 1; tries < CONFIRMING_TRIES && contrast(look_clearer_shape(look)) >= CONTRAST;
         tries++)
        try_oldest(look, look_clearer_shape(look));
    return contrast(look_clearer_shape(look)) >= CONTRAST;
}

static double write_contrast(const struct shape *shape)
{
    return fmax(shape->oldest, shape_hot_rate(shape)) / shape->overwrite;
}

struct shape *look_more_lopsided(struct look *look)
{
    return write_contrast(&look->large) > write_contrast(&look->small) ? &look->large
                                                                       : &look->small;
}

static void try_overwrites(struct look *look, struct shape *shape)
{
    const uint64_t all = look_data_bytes(look);
    const struct extents newest =
        recency_slice(&look->session->below.recency, all - look->slice_bytes, all);
    struct disk_load load = shape->load;
    load.test = load.test == DISK_SEQ_READ ? DISK_SEQ_WRITE : DISK_RAND_WRITE;
    // No more than the reads got through: a write cache would take thousands, and keep later reads
    // waiting for as long as its medium needs for them.
    load.ops = MAX(shape->again_ops, GLIMPSE_DEPTH);
    shape->overwrite = fmax(shape->overwrite, glimpse(look, &load, &newest));
    free(newest.items);
}

// A busy machine slows a cache's reads most, so a clear lead that falls short gets longer.
static bool needs_another_try(struct look *look, int tries)
{
    const double lead = write_contrast(look_more_lopsided(look));
    if (tries < CONFIRMING_TRIES)
        return lead >= SERVER_CONTRAST;
    return tries < MAX_TRIES && lead >= CERTAIN_CONTRAST / 2 && !look_is_certain(look, lead);
}

double look_lead_over_writes(struct look *look)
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
    for (int tries = 1; needs_another_try(look, tries); tries++) {
        struct shape *shape = look_more_lopsided(look);
        const struct extents oldest = recency_slice(&session->below.recency, 0, look->slice_bytes);
        shape->again = fmax(shape->again, look_read(look, shape, &oldest));
        free(oldest.items);
        try_overwrites(look, shape);
    }
    return write_contrast(look_more_lopsided(look));
}

bool look_is_certain(const struct look *look, double lead)
{
    if (look->session->target.mount->network)
        return lead >= SERVER_CONTRAST;
    return lead >= CERTAIN_CONTRAST &&
           (shape_hot_rate(&look->small) >= MEMORY_IOPS * (double)look->small.load.block_bytes ||
            shape_hot_rate(&look->large) >= MEMORY_BYTES_PER_SECOND);
}

bool look_lost_lead(const struct look *look, const struct shape *lopsided)
{
    const struct shape *now = lopsided->load.test == DISK_SEQ_READ ? &look->large : &look->small;
    return now->oldest < CERTAIN_CONTRAST / 2 * lopsided->overwrite;
}
