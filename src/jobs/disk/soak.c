#include "jobs/disk/soak.h"

#include "base/clock.h"
#include "jobs/disk/burst.h"
#include "jobs/disk/prepare.h"
#include "stats/summary.h"

// A write cache of 2 GB before a medium of half its speed is full after this.
#define SOAK_BYTES 4.5e9
#define RAMP_SECONDS 0.05
#define IN_FLIGHT_SECONDS 0.05
#define FIRST_BLOCK (64 * KIB)
#define MAX_DEPTH 32
#define FLUSHES_TIMED 7 // many more could queue up in a write cache
#define FLUSHING_SECONDS 1.0

// A cgroup saves up 0.1 s of its allowance. A cache or a credit gains the whole rest.
#define REST_SECONDS 0.8
#define RESTED_SECONDS 0.3
#define REFILLED 1.6
#define REFILLING_SECONDS 3
#define MIN_BACKLOG_SECONDS 1.0
#define MAX_BACKLOG_SECONDS 40

struct disk_load disk_soaking_load(const struct disk_session *session, double rate)
{
    const struct target *target = &session->target;
    const double bytes =
        fmin(fmin(rate * IN_FLIGHT_SECONDS, (double)target->size / 8), session->memory_bytes / 2);
    // Threads would each write a part of their own, and leave old and new blocks finely mixed. The
    // kernel splits one large write into requests that go together.
    const bool one_thread = session->mode.engine == ENGINE_SYNC;
    const uint64_t largest = one_thread ? MAX_DEPTH * MIB : MIB;
    uint64_t block = MAX(target->alignment, 4096);
    while (block < largest && block * 8 <= target->size &&
           (block < FIRST_BLOCK || (double)block * (one_thread ? 2 : 4) <= bytes))
        block *= 2;
    const double depth = one_thread ? 1 : fmin(fmax(bytes / (double)block, 1), MAX_DEPTH);
    return (struct disk_load){DISK_SEQ_WRITE, .block_bytes = block, .depth = (uint64_t)depth,
                              .workers = 1, .soaks = true};
}

double disk_soaked_rate(const struct disk_below *below)
{
    const struct rounds *soak = &below->soak;
    double rates[LASTING_ROUNDS];
    const size_t count = MIN(soak->count - soak->level, COUNT_OF(rates));
    for (size_t i = 0; i < count; i++)
        rates[i] = soak->items[soak->count - 1 - i]->bytes_per_second;
    return summary_quantile(rates, count, 0.5);
}

void disk_time_flushes(struct disk_session *session)
{
    const bool appends = session->target.kind == TARGET_DIRECTORY;
    const struct disk_load commits = {DISK_COMMIT,
                                      appends ? COMMIT_APPEND : COMMIT_OVERWRITE,
                                      MAX(session->target.alignment, 4096),
                                      1,
                                      1,
                                      .overwrite = true,
                                      .ops = FLUSHES_TIMED};
    const struct window_plan plan = {.seconds = FLUSHING_SECONDS};
    struct measurement *timed = disk_run_awake(session, &commits, &plan);
    session->below.flush_seconds = timed ? fmax(timed->latency_ns.p50 / 1e9, 0) : 0;
    schema_free(&measurement_schema, timed);
}

// More is put in flight only as the disk is seen to take it.
static struct disk_load ramp_up(struct disk_session *session)
{
    struct disk_load load = disk_soaking_load(session, 0);
    for (bool growing = true; growing;) {
        struct measurement *round = disk_round(session, &load, RAMP_SECONDS);
        session->below.ramp_rate = round ? round->bytes_per_second : 0;
        const struct disk_load next = disk_soaking_load(session, session->below.ramp_rate);
        growing = next.block_bytes * next.depth >= 2 * load.block_bytes * load.depth;
        load = next;
        schema_free(&measurement_schema, round);
    }
    return load;
}

bool disk_has_write_rule(const struct disk_session *session)
{
    FOR_EACH (rule, session->rules)
        if (rule->kind == LIMIT_WRITE_BYTES || rule->kind == LIMIT_WRITE_OPS)
            return true;
    return false;
}

// No more than a rest can have made room for, since a host's cache would take long to sync it.
static double write_after_rest(struct disk_session *session, const struct disk_load *soaking)
{
    const struct window_plan plan = {.seconds = RESTED_SECONDS};
    struct disk_load load = *soaking;
    load.ops = 1 + (uint64_t)(disk_soaked_rate(&session->below) * REST_SECONDS) / load.block_bytes;
    clock_sleep_until(clock_ns() + ns_of(REST_SECONDS));
    struct measurement *rested =
        disk_prepare(session, &load, 0, 0) ? disk_run_awake(session, &load, &plan) : NULL;
    const double rate = rested ? rested->bytes / rested->seconds : NAN;
    schema_free(&measurement_schema, rested);
    return rate;
}

// The rate that a rest brings back, or NAN if it brings none. A cache too small to show as a step
// shows here, but has to do so twice.
static double rate_after_rest(struct disk_session *session, const struct disk_load *load)
{
    const struct rounds *soak = &session->below.soak;
    const double after = disk_soaked_rate(&session->below);
    if (soak->level > 0) {
        const struct round_stretch burst = rounds_stretch(soak, 0, soak->level);
        const double rate = write_after_rest(session, load);
        return rate > fmin(REFILLED * after, (burst.bytes / burst.seconds + after) / 2) ? rate
                                                                                        : NAN;
    }
    const double least = REFILLED * after * (1 + 2 * rounds_spread(soak));
    if (disk_has_write_rule(session) || !(write_after_rest(session, load) > least))
        return NAN;
    const double rate = write_after_rest(session, load);
    return rate > least ? rate : NAN;
}

// A cache is soon full again. A disk that stays fast was only slow for a while.
static bool falls_again(struct disk_session *session, struct disk_load *load)
{
    struct disk_below *below = &session->below;
    const struct hold hold = {REFILLING_SECONDS, .settled_rate = disk_soaked_rate(below)};
    struct rounds rounds = {0};
    const bool fell =
        disk_hold(session, load, hold, &rounds) &&
        rounds.items[rounds.count - 1]->bytes_per_second <= SETTLED * hold.settled_rate;
    rounds_free(&rounds);
    if (!fell)
        below->soak.first = below->soak.level = 0;
    return fell;
}

// It held what was written beyond what the medium took meanwhile.
static void describe_write_cache(struct disk_session *session, struct round_stretch ramp,
                                 double rested_rate)
{
    struct disk_below *below = &session->below;
    const struct rounds *soak = &below->soak;
    struct cache_below *cache = below->write_cache = schema_new(&cache_below_schema);
    cache->sign = CACHE_ABSORBED_WRITES;
    cache->block_bytes = soak->items[0]->block_bytes;
    cache->bytes_per_second = rested_rate;
    cache->medium_bytes_per_second = disk_soaked_rate(below);
    // It was fullest when the writes were furthest ahead. A hitch only ever lowers a round's rate.
    double drain_rate = 0;
    for (size_t i = MAX(soak->level, soak->count - MIN(soak->count, LASTING_ROUNDS));
         i < soak->count; i++)
        drain_rate = fmax(drain_rate, soak->items[i]->bytes_per_second);
    double ahead = ramp.bytes - ramp.seconds * drain_rate;
    cache->most_bytes =
        fmin((rested_rate - drain_rate) * RESTED_SECONDS, drain_rate * REST_SECONDS);
    for (size_t i = 0; i < soak->count; i++) {
        cache->bytes_per_second = fmax(cache->bytes_per_second, soak->items[i]->bytes_per_second);
        ahead = fmax(ahead + soak->items[i]->disk->counters.issued_write_bytes -
                         rounds_stretch(soak, i, i + 1).seconds * drain_rate,
                     0);
        cache->most_bytes = fmax(cache->most_bytes, ahead);
    }
    cache->checked_bytes = ramp.bytes + rounds_stretch(soak, 0, soak->count).bytes;
    below->drained_ns =
        clock_ns() + ns_of(REST_SECONDS + cache->most_bytes / cache->medium_bytes_per_second);
}

// A cache that the soak did not fill shows no step, but a read has to wait for its backlog. That
// tells the medium's rate, and the soak is then made again until it is down to that.
static void look_for_backlog(struct disk_session *session, struct disk_load *load,
                             uint64_t began_ns)
{
    struct disk_below *below = &session->below;
    const struct disk_load one_read = {DISK_RAND_READ,
                                       .block_bytes = MAX(session->target.alignment, 4096),
                                       .depth = 1, .workers = 1, .ops = 1};
    struct measurement *read = disk_run_awake(
        session, &one_read,
        &(struct window_plan){.seconds = RAMP_SECONDS, .stall_seconds = MAX_BACKLOG_SECONDS});
    const double waited = read && !session->stopped ? read->latency_ns.max / 1e9 : NAN;
    schema_free(&measurement_schema, read);
    const double written = rounds_stretch(&below->soak, 0, below->soak.count).bytes;
    const double rate = written / seconds_since(began_ns);
    if (!(waited > MIN_BACKLOG_SECONDS) || disk_soaked_rate(below) < SETTLED * rate)
        return;
    struct cache_below *cache = below->write_cache = schema_new(&cache_below_schema);
    cache->sign = CACHE_ABSORBED_WRITES;
    cache->block_bytes = load->block_bytes;
    cache->bytes_per_second = disk_soaked_rate(below);
    cache->medium_bytes_per_second = below->held_rate[true] = rate;
    cache->most_bytes = waited * rate;
    below->refills = below->backlogged = true;
    rounds_free(&below->soak);
    if (!disk_hold(session, load,
                   (struct hold){MAX_BACKLOG_SECONDS, .settled_rate = rate, .past_steps = true},
                   &below->soak))
        return;
    // That rate is only the least that the medium does, since it may have idled in the first soak.
    // A step in this one is the cache filling up.
    if (below->soak.level > 0 && disk_soaked_rate(below) > SETTLED * rate) {
        const struct round_stretch burst = rounds_stretch(&below->soak, 0, below->soak.level);
        cache->bytes_per_second = fmax(cache->bytes_per_second, burst.bytes / burst.seconds);
        cache->medium_bytes_per_second = below->held_rate[true] = disk_soaked_rate(below);
    }
    const struct round_stretch again = rounds_stretch(&below->soak, 0, below->soak.count);
    cache->most_bytes =
        fmax(cache->most_bytes, again.bytes - again.seconds * cache->medium_bytes_per_second);
    cache->checked_bytes = again.bytes;
}

static bool spend_refill(struct disk_session *session)
{
    const struct disk_below *below = &session->below;
    const double rate = below->held_rate[true];
    struct disk_load load = disk_soaking_load(session, rate);
    struct rounds rounds = {0};
    const double took = rounds_stretch(&below->soak, 0, below->soak.count).seconds;
    disk_hold(session, &load, (struct hold){took, .settled_rate = rate, .past_steps = true},
              &rounds);
    rounds_free(&rounds);
    return !session->stopped;
}

bool disk_soak(struct disk_session *session, double sustained_seconds)
{
    struct disk_below *below = &session->below;
    if (below->soak.count)
        return !below->write_cache || spend_refill(session);
    disk_time_flushes(session);
    const uint64_t began_ns = clock_ns();
    const uint64_t written_before = extents_bytes(&session->target.written);
    struct disk_load load = ramp_up(session);
    const struct round_stretch ramp = {
        seconds_since(began_ns),
        fmax((double)extents_bytes(&session->target.written) - (double)written_before, 0)};
    const struct hold usual = {BURST_SECONDS, SOAK_BYTES, .past_steps = true};
    if (session->stopped ||
        !disk_hold(session, &load, sustained_seconds > 0 ? (struct hold){sustained_seconds} : usual,
                   &below->soak))
        return false;
    session->filled = true;
    below->held_rate[true] = disk_soaked_rate(below);
    const double rested_rate = rate_after_rest(session, &load);
    below->refills = known(rested_rate) && falls_again(session, &load);
    if (below->refills)
        describe_write_cache(session, ramp, rested_rate);
    else if (!session->stopped)
        look_for_backlog(session, &load, began_ns);
    return !session->stopped;
}

bool disk_outran_soak(const struct disk_session *session, const struct measurement *round)
{
    const struct rounds *soak = &session->below.soak;
    if (soak->count == 0 || session->below.soaked_again || session->below.write_cache ||
        disk_has_write_rule(session))
        return false;
    // The soak has one worker.
    if (!session->below.refills && round->bytes_per_second > SPENT_IN_SEARCH *
                                                                 (double)round->workers *
                                                                 disk_soaked_rate(&session->below))
        return true;
    if (soak->level > 0 || !round->disk->wrapped || soak->items[soak->count / 2]->disk->wrapped)
        return false;
    const struct rounds first_half = {soak->items, soak->count / 2 + 1};
    const struct round_stretch held = rounds_stretch(&first_half, 0, first_half.count);
    return round->bytes_per_second >
           SETTLED * (1 + 2 * rounds_spread(&first_half)) * held.bytes / held.seconds;
}
