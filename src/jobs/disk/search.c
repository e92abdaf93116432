#include "jobs/disk/search.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/run.h"

#define GROWTH 1.05  // less than this is noise
#define AS_GOOD 0.97 // as the best trial
#define DEARER 1.5   // in CPU time for each operation
#define BAD_LUCK 0.8 // what a short trial can read, of an equal one, on a shared disk
#define KNEE_SHARE 0.95
#define AT_THROTTLE 0.97
#define STEP 4 // between the depths tried
#define BUSY_WORKER 0.3

#define FIRST_BYTES (128 * KIB)
#define LARGEST_BLOCK (4 * MIB)
#define MAX_BYTES (64 * MIB) // in flight
#define MAX_DEPTH 1024
#define MAX_THREADS 256
#define DRAIN_SECONDS 0.45 // for all that is in flight, if more of it brings no more speed

void disk_search_start(struct disk_search *search, struct disk_session *session, double seconds)
{
    *search = (struct disk_search){
        .session = session,
        .trial_seconds = CLAMP(seconds / 24, 0.08, 0.5),
        .deadline_ns = clock_ns() + ns_of(seconds),
        .deeper_gain = NAN,
        .wider_gain = NAN,
    };
}

void disk_search_end(struct disk_search *search)
{
    free(search->trials.items);
}

static double bytes_in_flight(const struct disk_load *load)
{
    return (double)(load->block_bytes * load->depth * load->workers);
}

static double rate_of(const struct trial *trial)
{
    return trial->measurement->bytes_per_second;
}

static const struct trial *best_trial(const struct disk_search *search)
{
    const struct trial *best = NULL;
    for (size_t i = 0; i < search->trials.count; i++)
        if (!best || rate_of(&search->trials.items[i]) > rate_of(best))
            best = &search->trials.items[i];
    return best;
}

// Whether a load fits memory and the target, and would drain in time at this rate.
static bool is_safe(const struct disk_search *search, const struct disk_load *load, double rate)
{
    const uint64_t threads = disk_load_threads(search->session, load);
    const double bytes = bytes_in_flight(load);
    return load->depth <= MAX_DEPTH && threads <= MAX(MAX_THREADS, load->workers) &&
           bytes <= (double)MAX(MAX_BYTES * MAX(load->workers / 8, 1), 2 * load->block_bytes) &&
           bytes <= rate * DRAIN_SECONDS && disk_blocks_available(search->session, load) >= threads;
}

static bool has_time_for(const struct disk_search *search, const struct disk_load *load,
                         double rate)
{
    // What is in flight is waited for once to warm up and once to drain.
    const double cost =
        MAX(search->last_cost_seconds, search->trial_seconds + 2 * bytes_in_flight(load) / rate);
    return !search->session->stopped && clock_ns() + ns_of(cost) <= search->deadline_ns;
}

// The caller owns the measurement; NULL if it did not finish.
static struct measurement *run_trial(struct disk_search *search, const struct disk_load *load,
                                     double rate)
{
    const uint64_t began_ns = clock_ns();
    const struct window_plan plan = {.warm_up_seconds = search->trial_seconds / 4,
                                     .seconds = search->trial_seconds};
    struct measurement *measurement = NULL;
    if (disk_prepare(search->session, load, 0, rate * search->trial_seconds * 2))
        measurement = disk_run(search->session, load, &plan);
    search->last_cost_seconds = seconds_since(began_ns);
    if (measurement && !measurement->incomplete && measurement->bytes_per_second > 0)
        return measurement;
    schema_free(&measurement_schema, measurement);
    return NULL;
}

// Returns the rate, or NAN.
static double record_trial(struct disk_search *search, const struct disk_load *load, double rate)
{
    progress_activity("%s on %s: trying %s blocks at depth %llu with %llu worker%s",
                      disk_test_names[load->test],
                      search->session->target.path ? search->session->target.path : "no target",
                      format_size((double)load->block_bytes).text, (unsigned long long)load->depth,
                      (unsigned long long)load->workers, plural((double)load->workers));
    struct measurement *measurement = run_trial(search, load, rate);
    if (!measurement)
        return NAN;
    measurement->scope = SCOPE_STEP;
    measurement->stage = text_copy("search");
    measurement_drop_bulk(measurement);
    disk_judge_trust(measurement);
    disk_judge_limit(measurement);
    LIST_PUSH(search->trials, {*load, result_add(search->session->result, measurement)});
    return measurement->bytes_per_second;
}

static bool is_at_throttle(const struct disk_search *search)
{
    double share;
    return disk_nearest_rule(best_trial(search)->measurement, &share) && share >= AT_THROTTLE;
}

// Tries a larger load, and returns its rate over the best so far; NAN if it may not be tried.
static double gain_from(struct disk_search *search, const struct disk_load *load)
{
    const double best = rate_of(best_trial(search));
    if (!is_safe(search, load, best) || !has_time_for(search, load, best))
        return NAN;
    return record_trial(search, load, best) / best;
}

static void raise_block(struct disk_search *search, struct disk_load load)
{
    // A limit on bandwidth ends the climb; a limit on IOPS makes larger blocks worth more.
    for (double gain = INFINITY; gain >= GROWTH && load.block_bytes < LARGEST_BLOCK;) {
        const struct trial *best = best_trial(search);
        if (is_at_throttle(search) && best->measurement->disk->bound == BOUND_BANDWIDTH)
            return;
        const uint64_t from = load.block_bytes;
        load.block_bytes = MIN(from * 8, from < MIB ? MIB : LARGEST_BLOCK);
        while (load.block_bytes > 2 * from && !is_safe(search, &load, rate_of(best)))
            load.block_bytes /= 2;
        gain = gain_from(search, &load);
        // Above 1 MiB the kernel splits requests anyway, so only a block that paid in full goes on.
        if (load.block_bytes >= MIB && gain < (double)load.block_bytes / (double)from / 2)
            return;
    }
}

static void raise_depth(struct disk_search *search, struct disk_load load)
{
    // One flat step may be noise, so it takes two to stop.
    for (int flat = 0; flat < 2 && !is_at_throttle(search);) {
        load.depth *= STEP;
        if (!is_safe(search, &load, rate_of(best_trial(search))))
            load.depth /= 2;
        const double gain = gain_from(search, &load);
        if (!known(gain))
            return;
        search->deeper_gain = gain;
        flat = gain < GROWTH ? flat + 1 : 0;
    }
}

static void raise_workers(struct disk_search *search, bool depth_is_free)
{
    const struct disk_session *session = search->session;
    const uint64_t most = MAX(session->cpus.count / (session->mode.sqpoll ? 2 : 1), 1);
    for (double gain = INFINITY; gain >= GROWTH && !is_at_throttle(search);) {
        const struct trial *best = best_trial(search);
        struct disk_load load = best->load;
        // Another worker helps a busy one, or one that could be given no more depth.
        const bool deep_enough = depth_is_free && search->deeper_gain < GROWTH;
        if (load.workers >= most ||
            (deep_enough && best->measurement->cpu.busiest_share < BUSY_WORKER))
            return;
        load.workers = MIN(load.workers * 2, most);
        if (depth_is_free && load.depth > 1 && !is_safe(search, &load, rate_of(best)))
            load.depth /= 2;
        gain = gain_from(search, &load);
        if (known(gain))
            search->wider_gain = gain;
    }
}

static bool has_io_rule(const struct disk_search *search)
{
    FOR_EACH (rule, search->session->rules)
        if (rule->kind != LIMIT_CPU)
            return true;
    return false;
}

// Depth beyond the device's own queue goes through helper threads, for nothing but CPU time.
static bool is_past_the_queue(const struct measurement *deep, const struct measurement *shallow)
{
    return deep->workers == shallow->workers && deep->depth > shallow->depth &&
           deep->cpu.ns_per_op > DEARER * shallow->cpu.ns_per_op;
}

static bool does_as_well(const struct trial *trial, const struct trial *best)
{
    if (is_past_the_queue(best->measurement, trial->measurement))
        return rate_of(trial) >= BAD_LUCK * rate_of(best);
    const bool fewer = trial->load.workers < best->load.workers;
    return rate_of(trial) >= rate_of(best) * (fewer ? 1 / GROWTH : AS_GOOD);
}

static struct disk_load lightest_as_good(const struct disk_search *search)
{
    const struct trial *best = best_trial(search);
    struct disk_load lightest = best->load;
    FOR_EACH (trial, search->trials)
        if (does_as_well(&trial, best) && trial.load.workers <= lightest.workers &&
            bytes_in_flight(&trial.load) < bytes_in_flight(&lightest))
            lightest = trial.load;
    return lightest;
}

// The fewest workers that do as well as any, and for them the deepest such trial up to one step
// above the shallowest: the spare depth keeps the device fed through a moment's delay.
static struct disk_load choose(const struct disk_search *search, bool depth_is_free)
{
    const double best = rate_of(best_trial(search));
    const struct disk_load chosen = lightest_as_good(search);
    struct disk_load deeper = chosen;
    deeper.depth *= STEP;
    if (!is_safe(search, &deeper, best))
        deeper.depth /= 2;
    // Within the queue more depth rarely slows a disk, so a slightly lower trial is taken as noise.
    const struct measurement *tried = disk_search_trial_at(search, &deeper);
    const bool as_good = tried
                             ? tried->bytes_per_second >= best * BAD_LUCK &&
                                   !is_past_the_queue(tried, disk_search_trial_at(search, &chosen))
                             : is_at_throttle(search);
    // Under a throttle a short trial can run on saved allowance, and so flatter a depth of 1.
    const bool flattered = chosen.depth == 1 && has_io_rule(search);
    return depth_is_free && (as_good || flattered) && is_safe(search, &deeper, best) ? deeper
                                                                                     : chosen;
}

// The best rate with the most that was tried in flight, over the best with less: near 1 if the
// search ended on a plateau.
static double gain_around(const struct disk_search *search, const struct disk_load *chosen)
{
    double most_bytes = 0;
    FOR_EACH (trial, search->trials)
        most_bytes = MAX(most_bytes, bytes_in_flight(&trial.load));
    double deepest = NAN;
    double shallower = NAN;
    FOR_EACH (trial, search->trials) {
        if (trial.load.block_bytes != chosen->block_bytes)
            continue;
        double *side = bytes_in_flight(&trial.load) == most_bytes ? &deepest : &shallower;
        *side = fmax(*side, rate_of(&trial));
    }
    return deepest / shallower;
}

void disk_search_run(struct disk_search *search, struct disk_load *load)
{
    const struct disk_load given = *load;
    load->depth = MAX(load->depth, 1);
    load->workers = MAX(load->workers, 1);
    if (!given.block_bytes) {
        const uint64_t least = MAX(search->session->target.alignment, 4096);
        load->block_bytes = FIRST_BYTES;
        while (load->block_bytes > least && (bytes_in_flight(load) > 2 * FIRST_BYTES ||
                                             disk_blocks_available(search->session, load) <
                                                 disk_load_threads(search->session, load)))
            load->block_bytes /= 2;
    }
    if (!known(record_trial(search, load, 0)))
        return;
    if (!given.block_bytes)
        raise_block(search, *load);
    // A larger block that only ties would make every deeper trial slower to drain.
    if (!given.depth)
        raise_depth(search, lightest_as_good(search));
    if (!given.workers)
        raise_workers(search, !given.depth);
    *load = choose(search, !given.depth);
    search->deeper_gain = given.depth ? NAN : gain_around(search, load);
}

const struct measurement *disk_search_trial_at(const struct disk_search *search,
                                               const struct disk_load *load)
{
    FOR_EACH (trial, search->trials)
        if (trial.load.block_bytes == load->block_bytes && trial.load.depth == load->depth &&
            trial.load.workers == load->workers)
            return trial.measurement;
    return NULL;
}

static const struct measurement *least_near(const struct disk_search *search,
                                            const struct measurement *ceiling)
{
    const struct measurement *knee = ceiling;
    FOR_EACH (trial, search->trials)
        if (trial.load.block_bytes == ceiling->block_bytes &&
            rate_of(&trial) >= KNEE_SHARE * ceiling->bytes_per_second &&
            trial.load.depth * trial.load.workers < knee->depth * knee->workers)
            knee = trial.measurement;
    return knee;
}

void disk_search_knee(struct disk_search *search, const struct disk_load *load,
                      struct measurement *ceiling)
{
    const struct measurement *knee = least_near(search, ceiling);
    struct disk_load between = *load;
    between.workers = knee->workers;
    between.depth = knee->depth / 2;
    if (between.depth > 0 && !disk_search_trial_at(search, &between) &&
        has_time_for(search, &between, ceiling->bytes_per_second))
        record_trial(search, &between, ceiling->bytes_per_second);
    knee = least_near(search, ceiling);
    ceiling->knee = (struct knee){.depth = knee->depth,
                                  .workers = knee->workers,
                                  .ops_per_second = knee->ops_per_second,
                                  .latency_ns = knee->latency_ns};
}

// The rate of a variation of the load, as a multiple of the ceiling; NAN if it may not be tried.
static double probe(struct disk_search *search, const struct disk_load *load, double ceiling_rate)
{
    if (!is_safe(search, load, ceiling_rate) || !has_time_for(search, load, ceiling_rate))
        return NAN;
    struct measurement *measurement = run_trial(search, load, ceiling_rate);
    const double rate = measurement ? measurement->bytes_per_second : NAN;
    schema_free(&measurement_schema, measurement);
    return rate / ceiling_rate;
}

static double probe_block(struct disk_search *search, struct disk_load load, double rate)
{
    // The same bytes in flight where possible, so that only the size of the requests changes.
    const uint64_t unit = MAX(search->session->target.alignment, 4096);
    const bool smaller = load.block_bytes > 64 * KIB && load.block_bytes % (STEP * unit) == 0;
    load.block_bytes = smaller ? load.block_bytes / STEP : load.block_bytes * STEP;
    if (smaller)
        load.depth = MIN(load.depth * STEP, MAX_DEPTH);
    while (load.depth > 1 && !is_safe(search, &load, rate))
        load.depth /= 2;
    return log(probe(search, &load, rate)) / log(smaller ? 1.0 / STEP : STEP);
}

void disk_search_probe(struct disk_search *search, const struct disk_load *load,
                       struct measurement *ceiling)
{
    struct disk_detail *disk = ceiling->disk;
    const double rate = ceiling->bytes_per_second;
    double share;
    if (disk_nearest_rule(ceiling, &share) && share >= AT_THROTTLE)
        return;
    // A search that ended while still climbing does not know what the next depth would give.
    double gain = disk->deeper_gain;
    if (!(gain < DISK_REAL_GAIN)) {
        struct disk_load deeper = *load;
        deeper.depth *= STEP;
        if (!is_safe(search, &deeper, rate))
            deeper.depth /= 2;
        gain = probe(search, &deeper, rate);
    }
    if (known(gain))
        disk->deeper_gain = gain;
    if (!(gain >= DISK_REAL_GAIN))
        disk->block_exponent = probe_block(search, *load, rate);
}
