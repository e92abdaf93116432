#include "jobs/disk/burst.h"

#include "base/progress.h"
#include "jobs/disk/soak.h"

#define LONGEST_ROUND_SECONDS 10
#define ROUNDS_IN_ELAPSED 40 // a long hold takes longer rounds
#define STEP_FALL (4.0 / 3)
#define STEADY_SPREAD 0.1 // a level that wavers more may not be the last
#define MAX_OVERTIME 1.5

// Where nothing refills, a load needs its own hold only if it is far faster than one that had it.
#define UNLIKE_FACTOR 2.5
#define REQUESTS_IN_COMMIT 3
#define FILLING_CACHE_SECONDS 20 // small writes take longer to fill a cache
#define OVERFLOW 1.25

static const struct measurement *latest(const struct rounds *rounds)
{
    return rounds->items[rounds->count - 1];
}

static bool goes_on(struct rounds *rounds, const struct hold *hold, double elapsed)
{
    rounds->first = rounds->level = 0;
    rounds_find_step(rounds, STEP_FALL, 1);
    // A long wait has more chance of a dip, and time to make sure.
    const size_t lasting = hold->seconds > 2 * BURST_SECONDS ? 2 * LASTING_ROUNDS : LASTING_ROUNDS;
    const bool falling = rounds->level > 0 && rounds->count - rounds->level < lasting;
    const double rate = latest(rounds)->bytes_per_second;
    if (rate <= SETTLED * hold->settled_rate)
        return false;
    if (falling)
        return elapsed < hold->seconds + LASTING_ROUNDS * HOLD_ROUND_SECONDS;
    if (rounds->level > 0)
        return hold->past_steps &&
               elapsed < hold->seconds * (rounds_spread(rounds) > STEADY_SPREAD ? 2 : 1);
    const double missing = hold->least_bytes - rounds_stretch(rounds, 0, rounds->count).bytes;
    return elapsed < hold->seconds ||
           (missing > 0 && elapsed + missing / rate < MAX_OVERTIME * hold->seconds);
}

// Most of the cold blocks are left for the figure itself.
static bool spends_cold_blocks(const struct disk_below *below, const struct disk_load *load)
{
    const struct disk_traits *traits = &disk_traits[load->test];
    const double all = (double)extents_bytes(traits->sequential ? &below->recency : &below->cold);
    return traits->write_percent < 100 && below->cold.count &&
           !(all > below->read_cache->most_bytes) &&
           below->read_bytes[traits->sequential] > all / 3;
}

bool disk_hold(struct disk_session *session, struct disk_load *load, struct hold hold,
               struct rounds *rounds)
{
    double elapsed = 0;
    do {
        progress_activity("%s on %s: waiting for any burst to end", disk_test_names[load->test],
                          session->target.path);
        const double seconds =
            CLAMP(elapsed / ROUNDS_IN_ELAPSED, HOLD_ROUND_SECONDS, LONGEST_ROUND_SECONDS);
        if (!disk_round_add(session, load, seconds, rounds))
            return false;
        elapsed = rounds_stretch(rounds, 0, rounds->count).seconds;
        if (load->soaks)
            *load = disk_soaking_load(session, latest(rounds)->bytes_per_second);
    } while (goes_on(rounds, &hold, elapsed) && !spends_cold_blocks(&session->below, load));
    if (rounds->count - rounds->level < LASTING_ROUNDS / 2 &&
        !(latest(rounds)->bytes_per_second <= SETTLED * hold.settled_rate))
        rounds->first = rounds->level = 0;
    return true;
}

static struct hold hold_for(const struct disk_below *below, const struct disk_load *load)
{
    const struct disk_traits *traits = &disk_traits[load->test];
    if (load->test == DISK_COMMIT)
        return (struct hold){BURST_SECONDS,
                             .settled_rate = below->refills
                                                 ? below->held_rate[false] / REQUESTS_IN_COMMIT
                                                 : INFINITY};
    if (traits->write_percent && below->write_cache)
        return (struct hold){FILLING_CACHE_SECONDS, OVERFLOW * below->write_cache->most_bytes,
                             below->held_rate[false]};
    if (traits->sequential && below->soak.count && !below->refills)
        return (struct hold){.settled_rate = INFINITY};
    return (struct hold){BURST_SECONDS, .settled_rate = below->held_rate[traits->sequential] *
                                                        (below->refills ? 1 : UNLIKE_FACTOR)};
}

// Rounds that came back to back would outvote those that are spread over the run.
static void keep_first_and_last(struct rounds *rounds)
{
    for (; rounds->count > 2; rounds->count--) {
        schema_free(&measurement_schema, rounds->items[rounds->count - 2]);
        rounds->items[rounds->count - 2] = rounds->items[rounds->count - 1];
    }
}

struct outlasting disk_outlast(struct disk_session *session, struct disk_load *load,
                               double sustained_seconds, const struct disk_search *search,
                               struct rounds *rounds)
{
    struct disk_below *below = &session->below;
    struct hold hold =
        sustained_seconds > 0 ? (struct hold){sustained_seconds} : hold_for(below, load);
    // The search has spent credit too.
    hold.seconds -=
        sustained_seconds > 0 ? 0 : (double)search->search.trials.count * search->trial_seconds;
    if (isinf(hold.settled_rate) || !disk_hold(session, load, hold, rounds))
        return (struct outlasting){0};
    const struct round_stretch held = rounds_stretch(rounds, rounds->level, rounds->count);
    const double rate = held.bytes / held.seconds;
    const bool settled = latest(rounds)->bytes_per_second <= SETTLED * hold.settled_rate;
    const bool stepped =
        rounds->level > 0 || (below->refills && disk_search_peak(search) > SPENT_IN_SEARCH * rate);
    double *best = &below->held_rate[disk_traits[load->test].sequential];
    *best = settled || load->test == DISK_COMMIT ? *best : fmax(*best, rate);
    below->refills |= stepped || below->backlogged;
    if (!below->refills && !(sustained_seconds > 0))
        keep_first_and_last(rounds);
    return (struct outlasting){settled ? (struct round_stretch){0} : held, stepped,
                               stepped || settled || held.bytes > hold.least_bytes};
}

bool disk_spoils_other_loads(struct disk_session *session, const struct disk_load *load)
{
    struct disk_below *below = &session->below;
    if (!disk_write_percent(load) || disk_traits[load->test].sequential ||
        disk_load_has_own_files(load))
        return false;
    const uint64_t block = MAX(session->target.alignment, 4096);
    const double ops = below->held_rate[false] / (double)block * HOLD_ROUND_SECONDS;
    if (!below->refills && ops >= 1 && !session->mode.buffered) {
        const struct disk_load few = {DISK_RAND_WRITE, .block_bytes = block, .depth = 1,
                                      .workers = 1, .ops = (uint64_t)ops};
        struct measurement *run = disk_run_awake(
            session, &few, &(struct window_plan){.seconds = HOLD_ROUND_SECONDS / UNLIKE_FACTOR});
        below->backlogged |= run && run->bytes_per_second > UNLIKE_FACTOR * below->held_rate[false];
        schema_free(&measurement_schema, run);
    }
    below->backlogged |= below->write_cache != NULL;
    return below->backlogged || session->target.cost > 1;
}
