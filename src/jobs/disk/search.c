#include "jobs/disk/search.h"

#include "base/progress.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/round.h"
#include "jobs/disk/soak.h"

#define AS_GOOD 0.97 // as the best trial
#define BAD_LUCK 0.8 // what a short trial can read, of an equal one, on a shared disk
#define AT_THROTTLE 0.97
#define BUSY_WORKER 0.3
#define FULL_QUEUE 0.75 // of its places; the rest are being reaped and submitted again

#define QUIET 0.04     // trials that differ by less can be taken at their word
#define MAX_NOISE 0.2  // that a load may fall short of the best, and still be chosen
#define CONTENDER 0.6  // of the best trial
#define SMOOTH_OPS 200 // fewer in a trial differ by rounding

#define FIRST_BYTES (128 * KIB)
#define LARGEST_BLOCK (4 * MIB)
#define MAX_BYTES (64 * MIB) // in flight
#define MAX_DEPTH 1024

static struct search_point point_of(const struct disk_load *load)
{
    return (struct search_point){load->block_bytes, load->depth, load->workers};
}

static struct disk_load load_at(const struct disk_search *disk, struct search_point point)
{
    struct disk_load load = disk->load;
    load.block_bytes = point.block_bytes;
    load.depth = point.depth;
    load.workers = point.workers;
    return load;
}

static double expected_rate(const struct disk_search *disk)
{
    const struct search_trial *best = search_best(&disk->search);
    return disk->ceiling > 0 || !best ? disk->ceiling : best->rate;
}

// Whether a load fits memory and the target, and would drain in time.
static bool is_safe(const struct disk_search *disk, struct search_point point)
{
    const struct disk_load load = load_at(disk, point);
    const uint64_t threads = disk_load_threads(disk->session, &load);
    const double bytes = search_in_flight(point);
    return load.depth <= MAX_DEPTH && threads <= MAX(DISK_MAX_THREADS, load.workers) &&
           bytes <= (double)MAX(MAX_BYTES * MAX(load.workers / 8, 1), 2 * load.block_bytes) &&
           disk_load_memory(disk->session, &load) <= disk->session->memory_bytes &&
           bytes <= expected_rate(disk) * DISK_DRAIN_SECONDS &&
           disk_blocks_available(disk->session, &load) >= threads;
}

static double seconds_for(const struct search *search, struct search_point point)
{
    const struct disk_search *disk = search->context;
    if (disk->session->stopped || !is_safe(disk, point))
        return INFINITY;
    // What is in flight is waited for once to warm up and once to drain.
    return disk->trial_seconds + 2 * search_in_flight(point) / expected_rate(disk);
}

// The caller owns the measurement; NULL if it did not finish.
static struct measurement *measure_briefly(struct disk_search *disk, struct search_point point)
{
    const struct disk_load load = load_at(disk, point);
    const struct window_plan plan = {.warm_up_seconds = disk->trial_seconds / 4,
                                     .seconds = disk->trial_seconds};
    struct measurement *measurement = NULL;
    if (disk_prepare(disk->session, &load, 0, expected_rate(disk) * disk->trial_seconds * 2))
        measurement = disk_run_awake(disk->session, &load, &plan);
    if (measurement && !measurement->incomplete && measurement->bytes_per_second > 0)
        return measurement;
    schema_free(&measurement_schema, measurement);
    return NULL;
}

static bool run_trial(struct search *search, struct search_trial *trial)
{
    struct disk_search *disk = search->context;
    const struct search_point point = trial->point;
    progress_activity("%s on %s: trying %s blocks at depth %llu with %llu worker%s",
                      disk_test_names[disk->load.test],
                      disk->session->target.path ? disk->session->target.path : "no target",
                      format_size((double)point.block_bytes).text, (unsigned long long)point.depth,
                      (unsigned long long)point.workers, plural((double)point.workers));
    struct measurement *measurement = measure_briefly(disk, point);
    if (!measurement)
        return false;
    measurement->scope = SCOPE_STEP;
    measurement->stage = text_copy("search");
    measurement_drop_bulk(measurement);
    disk_judge_trust(measurement);
    disk_judge_limit(measurement);
    trial->measurements[0] = result_add(disk->session->result, measurement);
    trial->rate = measurement->bytes_per_second;
    return true;
}

static bool is_at_throttle(const struct measurement *measurement)
{
    double share;
    return disk_nearest_rule(measurement, &share) && share >= AT_THROTTLE;
}

static bool is_capped(const struct search *search, enum search_axis axis)
{
    const struct disk_search *disk = search->context;
    const struct measurement *best = search_best(search)->measurements[0];
    // A limit on IOPS makes larger blocks worth more.
    if (is_at_throttle(best))
        return axis != AXIS_BLOCK || best->disk->bound == BOUND_BANDWIDTH;
    // Another worker helps a busy one, or one that could be given no more depth.
    return axis == AXIS_WORKERS && disk->depth_is_free && disk->deeper_gain < SEARCH_GROWTH &&
           best->cpu.busiest_share < BUSY_WORKER;
}

void disk_search_start(struct disk_search *disk, struct disk_session *session, double seconds)
{
    static const struct search_subject subject = {run_trial, seconds_for, is_capped};
    *disk = (struct disk_search){
        .search = search_start(&subject, disk, seconds),
        .session = session,
        .trial_seconds = CLAMP(seconds / 24, 0.08, 0.5),
        .deeper_gain = NAN,
        .wider_gain = NAN,
    };
}

void disk_search_end(struct disk_search *disk)
{
    search_free(&disk->search);
    disk->search = (struct search){0};
}

static void raise_block(struct search *search, struct search_point from)
{
    const double gain = search_climb(search, from, (struct search_climb){AXIS_BLOCK, 8, MIB});
    // Above 1 MiB the kernel splits requests anyway, so only a block that paid in full goes on.
    const struct search_point best = search_best(search)->point;
    if (best.block_bytes == MIB && gain >= 4)
        search_climb(search, best, (struct search_climb){AXIS_BLOCK, 4, LARGEST_BLOCK});
}

static bool has_io_rule(const struct disk_session *session)
{
    FOR_EACH (rule, session->rules)
        if (rule->kind != LIMIT_CPU)
            return true;
    return false;
}

static bool does_as_well(const struct search_trial *trial, const struct search_trial *best)
{
    const bool fewer = trial->point.workers < best->point.workers;
    return trial->rate >= best->rate * (fewer ? 1 / SEARCH_GROWTH : AS_GOOD);
}

static struct search_point lightest_as_good(const struct search *search)
{
    const struct search_trial *best = search_best(search);
    struct search_point lightest = best->point;
    FOR_EACH (trial, search->trials)
        if (does_as_well(&trial, best) && trial.point.workers <= lightest.workers &&
            search_in_flight(trial.point) < search_in_flight(lightest))
            lightest = trial.point;
    return lightest;
}

static struct search_point one_stride_deeper(const struct disk_search *disk,
                                             struct search_point point)
{
    point.depth *= SEARCH_STRIDE;
    if (!is_safe(disk, point))
        point.depth /= 2;
    return point;
}

// The fewest workers that do as well as any, and for them the deepest such trial up to one step
// above the shallowest: the spare depth keeps the device fed through a moment's delay.
static struct search_point choose(const struct disk_search *disk)
{
    const struct search *search = &disk->search;
    const struct search_trial *best = search_best(search);
    const struct search_point chosen = lightest_as_good(search);
    const struct search_point deeper = one_stride_deeper(disk, chosen);
    // Within the queue more depth rarely slows a disk, so a slightly lower trial is taken as noise.
    const struct search_trial *tried = search_trial_at(search, deeper);
    const bool as_good =
        tried ? tried->rate >= best->rate * BAD_LUCK : is_at_throttle(best->measurements[0]);
    // Under a throttle a short trial can run on saved allowance, and so flatter a depth of 1.
    const bool flattered = chosen.depth == 1 && has_io_rule(disk->session);
    return disk->depth_is_free && (as_good || flattered) && is_safe(disk, deeper) ? deeper : chosen;
}

// The best rate with the most that was tried in flight, over the best with less: near 1 if the
// search ended on a plateau.
static double gain_around(const struct search *search, uint64_t block_bytes)
{
    double most_bytes = 0;
    FOR_EACH (trial, search->trials)
        most_bytes = MAX(most_bytes, search_in_flight(trial.point));
    double deepest = NAN;
    double shallower = NAN;
    FOR_EACH (trial, search->trials) {
        if (trial.point.block_bytes != block_bytes)
            continue;
        double *side = search_in_flight(trial.point) == most_bytes ? &deepest : &shallower;
        *side = fmax(*side, trial.rate);
    }
    return deepest / shallower;
}

// How far a trial may be from another at the same load.
static double noise_of(struct disk_search *disk)
{
    struct search *search = &disk->search;
    const struct search_trial *best = search_best(search);
    const double of_soak = 2 * rounds_spread(&disk->session->below.soak);
    if (best->measurements[0]->ops < SMOOTH_OPS || is_at_throttle(best->measurements[0]))
        return 0;
    return fmax(of_soak, search_retry(search, (size_t)(best - search->trials.items)));
}

static struct search_point choose_despite(struct disk_search *disk, double noise)
{
    struct search *search = &disk->search;
    // A smaller block that lost could only win again by luck, or on credit that has come back.
    const uint64_t block_bytes = search_best(search)->point.block_bytes;
    for (size_t i = search->trials.count; i-- > 0;)
        if (search->trials.items[i].rate >= CONTENDER * search_best(search)->rate &&
            search->trials.items[i].point.block_bytes >= block_bytes)
            search_retry(search, i);
    const struct search_point usual = disk_traits[disk->load.test].sequential
                                          ? (struct search_point){MIB, 16, 1}
                                          : (struct search_point){4096, 256, 1};
    return search_usual(search, usual, fmin(noise, MAX_NOISE));
}

static double at_the_disks(const struct search_trial *trial)
{
    return trial->measurements[0]->disk->bottom_depth;
}

struct search_point disk_search_within_queue(const struct search *search, struct search_point point,
                                             uint64_t queue_depth)
{
    const struct search_trial *chosen = search_trial_at(search, point);
    if (!chosen || !queue_depth)
        return point;
    FOR_EACH (trial, search->trials)
        if (trial.point.block_bytes == point.block_bytes &&
            search_in_flight(trial.point) < search_in_flight(point) &&
            at_the_disks(&trial) >= FULL_QUEUE * (double)queue_depth &&
            at_the_disks(chosen) < DISK_REAL_GAIN * at_the_disks(&trial) &&
            trial.rate >= BAD_LUCK * chosen->rate)
            point = trial.point;
    return point;
}

// On credit, small blocks look as fast as large ones. The soak's were seen to hold without it.
static uint64_t first_block(const struct disk_session *session)
{
    const struct disk_below *below = &session->below;
    if (below->soak.level == 0 && !below->refills)
        return FIRST_BYTES;
    const uint64_t soaked = disk_soaking_load(session, disk_soaked_rate(below)).block_bytes;
    return CLAMP(soaked, FIRST_BYTES, MIB);
}

static struct disk_load first_load(const struct disk_session *session, struct disk_load load)
{
    load.depth = MAX(load.depth, 1);
    load.workers = MAX(load.workers, 1);
    if (load.block_bytes)
        return load;
    const uint64_t least = MAX(session->target.alignment, 4096);
    const uint64_t first = load.block_bytes = first_block(session);
    while (load.block_bytes > least &&
           (search_in_flight(point_of(&load)) > 2 * (double)first ||
            disk_blocks_available(session, &load) < disk_load_threads(session, &load)))
        load.block_bytes /= 2;
    return load;
}

void disk_search_run(struct disk_search *disk, struct disk_load *load)
{
    struct search *search = &disk->search;
    const struct disk_session *session = disk->session;
    const struct disk_load given = *load;
    disk->load = *load = first_load(session, given);
    disk->depth_is_free = !given.depth;
    if (!search_try(search, point_of(load)))
        return;
    if (!given.block_bytes)
        raise_block(search, point_of(load));
    // A larger block that only ties would make every deeper trial slower to drain. One flat step
    // may be noise, so it takes two to stop.
    if (!given.depth)
        disk->deeper_gain = search_climb(
            search, lightest_as_good(search),
            (struct search_climb){AXIS_DEPTH, SEARCH_STRIDE, MAX_DEPTH, .patience = 1});
    const uint64_t max_workers = session->cpus.count / (session->mode.sqpoll ? 2 : 1);
    if (!given.workers)
        disk->wider_gain = search_climb(
            search, search_best(search)->point,
            (struct search_climb){AXIS_WORKERS, 2, max_workers, .trades_depth = !given.depth});
    const double noise = disk->confirms ? noise_of(disk) : 0;
    const struct search_point chosen = noise > QUIET ? choose_despite(disk, noise) : choose(disk);
    *load = load_at(disk, disk_search_within_queue(search, chosen, session->queue_depth));
    disk->deeper_gain = given.depth ? NAN : gain_around(search, load->block_bytes);
}

const struct measurement *disk_search_trial_at(const struct disk_search *disk,
                                               const struct disk_load *load)
{
    const struct search_trial *trial = search_trial_at(&disk->search, point_of(load));
    return trial ? trial->measurements[0] : NULL;
}

double disk_search_peak(const struct disk_search *disk)
{
    double peak = NAN;
    FOR_EACH (trial, disk->search.trials) {
        const struct disk_counters *whole = &trial.measurements[0]->disk->counters;
        peak = fmax(peak, (whole->issued_read_bytes + whole->issued_write_bytes) / whole->seconds);
    }
    return peak;
}

void disk_search_knee(struct disk_search *disk, const struct disk_load *load,
                      struct measurement *ceiling)
{
    disk->load = *load;
    disk->ceiling = ceiling->bytes_per_second;
    LIST_PUSH(disk->search.trials, {point_of(load), disk->ceiling, {ceiling}});
    const struct search_trial *trial = search_knee(&disk->search, load->block_bytes, disk->ceiling);
    const struct measurement *knee = trial ? trial->measurements[0] : ceiling;
    ceiling->knee = (struct knee){.depth = knee->depth,
                                  .workers = knee->workers,
                                  .ops_per_second = knee->ops_per_second,
                                  .latency_ns = knee->latency_ns};
}

// The rate of a variation of the load, as a multiple of the ceiling; NAN if it may not be tried.
static double probe(struct disk_search *disk, struct search_point point)
{
    if (!search_has_time(&disk->search, point))
        return NAN;
    struct measurement *measurement = measure_briefly(disk, point);
    const double rate = measurement ? measurement->bytes_per_second : NAN;
    schema_free(&measurement_schema, measurement);
    return rate / disk->ceiling;
}

static double probe_block(struct disk_search *disk, struct search_point point)
{
    // The same bytes in flight where possible, so that only the size of the requests changes.
    const uint64_t unit = MAX(disk->session->target.alignment, 4096);
    const bool smaller =
        point.block_bytes > 64 * KIB && point.block_bytes % (SEARCH_STRIDE * unit) == 0;
    point.block_bytes =
        smaller ? point.block_bytes / SEARCH_STRIDE : point.block_bytes * SEARCH_STRIDE;
    if (smaller)
        point.depth = MIN(point.depth * SEARCH_STRIDE, MAX_DEPTH);
    while (point.depth > 1 && !is_safe(disk, point))
        point.depth /= 2;
    return log(probe(disk, point)) / log(smaller ? 1.0 / SEARCH_STRIDE : SEARCH_STRIDE);
}

void disk_search_probe(struct disk_search *disk, const struct disk_load *load,
                       struct measurement *ceiling)
{
    struct disk_detail *detail = ceiling->disk;
    disk->load = *load;
    disk->ceiling = ceiling->bytes_per_second;
    if (is_at_throttle(ceiling))
        return;
    // A search that ended while still climbing does not know what the next depth would give.
    double gain = detail->deeper_gain;
    if (!(gain < DISK_REAL_GAIN))
        gain = probe(disk, one_stride_deeper(disk, point_of(load)));
    if (known(gain))
        detail->deeper_gain = gain;
    if (!(gain >= DISK_REAL_GAIN))
        detail->block_exponent = probe_block(disk, point_of(load));
}
