#include "jobs/disk/measure.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/burst.h"
#include "jobs/disk/evidence.h"
#include "jobs/disk/files.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/read_cache.h"
#include "jobs/disk/soak.h"
#include "jobs/disk/working_set.h"

#define MIN_STEADY_SECONDS 1.5
#define MAX_STEADY_SECONDS 5.0
#define WARM_UP_SECONDS 0.25
#define ROUND_SECONDS 0.6
#define LONG_ROUND_SECONDS 1.5
#define FLUSHED_ROUND_SECONDS 1.2
#define FLUSHES_IN_ROUND 30
#define LATE_STEP_FALL 1.5 // rounds that lie apart differ more than those back to back
#define LATE_STEP_ROUNDS 3

// A figure's time budget: the window and 3 s more with a search, and 2 s without. Part is kept back
// for the warm-up, the drain and a trial that runs over.
#define SEARCH_EXTRA_SECONDS 3.0
#define UNSEARCHED_SECONDS 2.0
#define KEPT_BACK_SECONDS 0.7
#define MAX_SEARCH_SECONDS 12.0
#define FILLING_SHARE 0.35
#define PROBING_SHARE 0.25

static bool is_open(const struct disk_load *load)
{
    return !load->block_bytes || !load->depth || !load->workers;
}

struct window_plan disk_options_plan(const struct disk_options *options)
{
    const bool timed = options->seconds > 0;
    return (struct window_plan){
        .warm_up_seconds = timed ? MIN(WARM_UP_SECONDS, options->seconds / 4) : WARM_UP_SECONDS,
        .seconds = timed ? options->seconds : MAX_STEADY_SECONDS,
        .least_seconds = timed ? 0 : MIN_STEADY_SECONDS,
        .headline = options->scope == SCOPE_ABSENT || options->scope == SCOPE_TOTAL,
    };
}

static double search_budget(const struct disk_load *load, const struct disk_options *options)
{
    const double window = options->seconds > 0 ? options->seconds : MIN_STEADY_SECONDS;
    const double allowed =
        (is_open(load) ? window + SEARCH_EXTRA_SECONDS : UNSEARCHED_SECONDS) - KEPT_BACK_SECONDS;
    return MIN(allowed, options->search_seconds > 0 ? options->search_seconds : MAX_SEARCH_SECONDS);
}

static double round_seconds(const struct disk_options *options)
{
    return options->round_seconds > 0 ? options->round_seconds : ROUND_SECONDS;
}

double disk_measure_seconds(const struct disk_load *load, const struct disk_options *options)
{
    const struct window_plan plan = disk_options_plan(options);
    const bool prepares = !options->like && !disk_load_has_own_files(load);
    const bool one_window =
        options->seconds > 0 || load->ops_per_second > 0 || load->test == DISK_FILES;
    return (one_window ? plan.seconds + plan.warm_up_seconds
                       : MIN_ROUNDS * round_seconds(options)) +
           (prepares ? search_budget(load, options) : 0) + options->sustained_seconds;
}

struct measurement *disk_conclude(struct disk_session *session, struct measurement *measurement,
                                  const struct disk_options *options)
{
    measurement->scope = options->scope ? options->scope : SCOPE_TOTAL;
    measurement->stage = text_copy(options->stage);
    measurement->offered_share = options->offered_share > 0 ? options->offered_share : NAN;
    disk_judge_trust(measurement);
    disk_judge_limit(measurement);
    disk_note_findings(session->result,
                       measurement->id ? measurement : result_add(session->result, measurement));
    return measurement;
}

// The window itself, between two looks at the page cache.
static struct measurement *run_window(struct disk_session *session, struct disk_load *load,
                                      const struct disk_options *options, double expected_rate)
{
    struct target *target = &session->target;
    struct window_plan plan = disk_options_plan(options);
    const bool reads_cache = session->mode.buffered && disk_traits[load->test].write_percent < 100;
    const bool watch_cache =
        !session->mode.buffered && !session->mode.no_op && load->commit != COMMIT_APPEND;
    if (load->ops_per_second > 0 && load->ops_per_second < 1)
        plan.stall_seconds = 4 + 1 / load->ops_per_second;
    load->round_seconds = CLAMP(plan.seconds / 16, 0.1, 1.0);
    if (!disk_prepare(session, load, 0, expected_rate * (plan.seconds + plan.warm_up_seconds)))
        return NULL;
    // Only our own scratch data is ever dropped from the cache.
    const double before = watch_cache || (reads_cache && target->writable)
                              ? target_cached_share(target, target->writable)
                              : NAN;
    progress_activity("%s on %s: measuring", disk_test_names[load->test],
                      target->path ? target->path : "no target");
    struct measurement *measurement = disk_run_awake(session, load, &plan);
    if (measurement && watch_cache && !session->stopped)
        measurement->disk->cached_share =
            MAX(0, target_cached_share(target, false) - fmax(before, 0));
    session->filled |= load->test == DISK_SEQ_WRITE && !session->mode.target.size;
    return measurement;
}

static void list_searched(const struct disk_load *given, struct measurement *measurement)
{
    if (!given->block_bytes)
        text_list_add(&measurement->searched, "block_bytes");
    if (!given->depth)
        text_list_add(&measurement->searched, "depth");
    if (!given->workers)
        text_list_add(&measurement->searched, "workers");
}

// Whether there is time to see past caches and bursts, and a device that could have them.
static bool is_thorough(const struct disk_figure *figure)
{
    const struct disk_session *session = figure->session;
    return !(figure->options.seconds > 0) && !session->mode.no_op &&
           !session->target.mount->memory_backed && session->target.direct;
}

// Returns the time spent on filling that counts against the figure's budget.
static double prepare_target(struct disk_figure *figure)
{
    struct disk_session *session = figure->session;
    const struct disk_load *load = &figure->load;
    const struct target *target = &session->target;
    const bool fills = load->test == DISK_SEQ_WRITE;
    if (is_thorough(figure) && target->writable && (fills || session->below.soak.count == 0))
        disk_soak(session, fills ? figure->options.sustained_seconds : 0);

    const uint64_t began_ns = clock_ns();
    const struct disk_load first = {load->test, load->commit, MAX(load->block_bytes, RANDOM_BLOCK),
                                    MAX(load->depth, 1), MAX(load->workers, 1)};
    const double for_filling = MIN(search_budget(load, &figure->options) * FILLING_SHARE, 2);
    if (!fills)
        disk_prepare(session, &first, for_filling, 0);
    // Filling that runs over does not cost the search its time: a late ceiling beats a false one.
    const double filling =
        session->mode.target.size ? 0 : MIN(seconds_since(began_ns), for_filling);

    const bool glances = figure->options.glance && target->direct && !target->mount->memory_backed;
    if ((is_thorough(figure) || glances) && disk_traits[load->test].write_percent < 100 &&
        !session->mode.buffered && !session->below.read_cache && !session->stopped)
        disk_find_read_cache(session, session->below.soak.count > 0);
    return filling;
}

static void take_soaking_load(struct disk_figure *figure)
{
    const struct disk_load soaking =
        disk_soaking_load(figure->session, disk_soaked_rate(&figure->session->below));
    figure->load.block_bytes = soaking.block_bytes;
    figure->load.depth = MAX(soaking.depth, 2);
    figure->load.workers = MAX(figure->given.workers, 1);
}

static void search(struct disk_figure *figure, double spent_seconds)
{
    const double budget = search_budget(&figure->given, &figure->options);
    struct disk_search *search = &figure->search;
    figure->load = figure->given;
    disk_search_end(search);
    working_set_await(figure->session, &figure->load);
    disk_search_start(search, figure->session, budget * (1 - PROBING_SHARE) - spent_seconds);
    search->confirms = !(figure->options.seconds > 0);
    // Behind a full write cache every load gets the same, and the one to use is one that keeps it
    // full.
    const struct disk_below *below = &figure->session->below;
    const bool like_soak =
        figure->load.test == DISK_SEQ_WRITE && !figure->load.block_bytes && !figure->load.depth;
    if (like_soak && below->write_cache)
        take_soaking_load(figure);
    if (is_open(&figure->load) && !figure->session->stopped)
        disk_search_run(search, &figure->load);
    // A search that was cut short or misled must not settle for less than the soak has held.
    const struct measurement *chosen = disk_search_trial_at(search, &figure->load);
    if (like_soak && chosen && below->soak.count &&
        chosen->bytes_per_second * LATE_STEP_FALL < disk_soaked_rate(below))
        take_soaking_load(figure);
    figure->probing_seconds =
        budget * PROBING_SHARE + seconds_of(search->search.deadline_ns) - seconds_of(clock_ns());
}

// A sequential write has had its hold in the soak, whose rounds are its history.
static void adopt_soak(struct disk_figure *figure)
{
    const struct rounds *soak = &figure->session->below.soak;
    figure->held = rounds_stretch(soak, soak->level, soak->count);
    figure->outlasted = true;
    if (soak->level == 0 && !(figure->options.sustained_seconds > 0) && !figure->session->stopped)
        return;
    FOR_EACH (round, *soak)
        LIST_PUSH(figure->rounds, schema_copy(&measurement_schema, round));
    figure->rounds.level = soak->level;
    figure->rounds.first = figure->session->stopped ? soak->level : soak->count;
}

// Returns whether the rate stepped down.
static bool outlast_burst(struct disk_figure *figure)
{
    const struct outlasting outcome =
        disk_outlast(figure->session, &figure->load, figure->options.sustained_seconds,
                     &figure->search, &figure->rounds);
    figure->held = outcome.held;
    figure->outlasted = outcome.passed;
    return outcome.stepped;
}

// The search saw a burst, for which another load may be best.
static void search_again(struct disk_figure *figure)
{
    if (!is_open(&figure->given) || figure->session->stopped)
        return;
    figure->rounds.first = figure->rounds.count;
    search(figure, 0);
}

static bool add_round(struct disk_figure *figure)
{
    const struct disk_session *session = figure->session;
    progress_activity("%s on %s: measuring", disk_test_names[figure->load.test],
                      session->target.path ? session->target.path : "no target");
    // A slow flush varies by enough to move a short round. Behind a full cache it looks quick, but
    // still takes the medium's time.
    const struct disk_below *below = &session->below;
    const double for_flush =
        below->write_cache ? LONG_ROUND_SECONDS
                           : fmin(below->flush_seconds * FLUSHES_IN_ROUND, FLUSHED_ROUND_SECONDS);
    const double seconds =
        fmax(round_seconds(&figure->options), figure->load.test == DISK_SEQ_WRITE ? for_flush : 0);
    return !session->stopped &&
           disk_round_add(figure->session, &figure->load, seconds, &figure->rounds);
}

// Credit that ran out in the search flattered the loads that were tried first.
static bool was_chosen_on_credit(const struct disk_figure *figure)
{
    const struct rounds *rounds = &figure->rounds;
    const struct measurement *trial = disk_search_trial_at(&figure->search, &figure->load);
    return trial && trial->bytes_per_second >
                        SPENT_IN_SEARCH * rounds->items[rounds->count - 1]->bytes_per_second;
}

static bool soak_again_if_outrun(struct disk_figure *figure)
{
    struct disk_session *session = figure->session;
    struct rounds *rounds = &figure->rounds;
    if (figure->load.test != DISK_SEQ_WRITE ||
        !disk_outran_soak(session, rounds->items[rounds->count - 1]))
        return false;
    session->below.soaked_again = true;
    rounds_free(rounds);
    rounds_free(&session->below.soak);
    disk_soak(session, 0);
    // Once the figure is in the result, its load stands.
    if (!figure->measurement)
        search(figure, 0);
    adopt_soak(figure);
    return true;
}

static struct measurement *first_rounds(struct disk_figure *figure)
{
    struct rounds *rounds = &figure->rounds;
    if (rounds->first == rounds->count && add_round(figure)) {
        if (was_chosen_on_credit(figure))
            search_again(figure);
        else
            soak_again_if_outrun(figure);
    }
    if (rounds->first == rounds->count && !add_round(figure))
        rounds->first = rounds->level;
    if (rounds->count == 0)
        return NULL;
    struct measurement *measurement =
        schema_copy(&measurement_schema, rounds->items[rounds->count - 1]);
    disk_rounds_merge(rounds, measurement);
    return measurement;
}

static struct measurement *one_window(struct disk_figure *figure)
{
    const struct measurement *trial = disk_search_trial_at(&figure->search, &figure->load);
    if (figure->session->stopped)
        return NULL;
    const double soaked = disk_soaked_rate(&figure->session->below);
    return run_window(figure->session, &figure->load, &figure->options,
                      trial ? trial->bytes_per_second : fmin(soaked, INFINITY));
}

// A schedule's backlog and the page cache's syncs need a long window, and other hosts a common one.
static bool goes_in_rounds(const struct disk_figure *figure)
{
    const struct disk_session *session = figure->session;
    const bool cached_writes =
        (session->mode.buffered || !session->target.direct) && !session->mode.no_op;
    return !(figure->options.seconds > 0) && !(figure->load.ops_per_second > 0) && !cached_writes &&
           !window_has_gate();
}

bool disk_figure_begin(struct disk_figure *figure, struct disk_session *session,
                       const struct disk_load *load, const struct disk_options *options)
{
    *figure = (struct disk_figure){session, *load, .options = *options};
    if (session->stopped)
        return false;
    disk_load_choose(session, &figure->given);
    figure->load = figure->given;
    if (load->test == DISK_FILES) {
        figure->measurement = disk_files_measure(session, &figure->load, options);
        return false;
    }
    search(figure, prepare_target(figure));
    figure->in_rounds = goes_in_rounds(figure);
    figure->outlasted = options->like && !disk_is_cached(options->like->disk);
    if (load->test == DISK_SEQ_WRITE && session->below.soak.count)
        adopt_soak(figure);
    else if (is_thorough(figure) && !options->like && !(load->ops_per_second > 0) &&
             !session->mode.buffered && !session->stopped && outlast_burst(figure))
        search_again(figure);
    struct measurement *measurement = figure->in_rounds ? first_rounds(figure) : one_window(figure);
    if (!measurement)
        return false;
    list_searched(&figure->given, measurement);
    disk_attach_cache(session, &figure->load, figure->outlasted, measurement);
    disk_judge_trust(measurement);
    figure->measurement = result_add(session->result, measurement);
    return figure->in_rounds && !session->below.refills && !(options->sustained_seconds > 0);
}

bool disk_figure_round(struct disk_figure *figure, bool late)
{
    if (!figure->in_rounds || !figure->measurement)
        return false;
    rounds_find_step(&figure->rounds, LATE_STEP_FALL, LATE_STEP_ROUNDS);
    if (!rounds_want_more(&figure->rounds, late) || !add_round(figure))
        return false;
    // A cache that has now been found would empty during the turns of other figures.
    if (soak_again_if_outrun(figure) && figure->session->below.refills)
        while (rounds_want_more(&figure->rounds, true) && add_round(figure))
            continue;
    return true;
}

static void conclude(struct disk_figure *figure)
{
    struct disk_session *session = figure->session;
    struct measurement *measurement = figure->measurement;
    if (figure->in_rounds) {
        disk_rounds_merge(&figure->rounds, measurement);
        measurement->incomplete = figure->rounds.count - figure->rounds.first < MIN_ROUNDS ||
                                  (session->stopped && figure->options.sustained_seconds > 0);
    }
    // A step after the hold shows that what was held was the burst.
    if (figure->held.seconds > 0 && figure->held.bytes / figure->held.seconds <
                                        LATE_STEP_FALL * measurement->bytes_per_second) {
        measurement->held_seconds = figure->held.seconds;
        measurement->held_bytes = figure->held.bytes;
    }
    disk_attach_cache(session, &figure->load, figure->outlasted, measurement);
    const struct measurement *trial = disk_search_trial_at(&figure->search, &figure->load);
    figure->search.search.deadline_ns = clock_ns() + ns_of(figure->probing_seconds);
    if (figure->options.like)
        disk_inherit_evidence(figure->options.like, measurement);
    else if (!session->stopped && !measurement->incomplete)
        disk_gather_evidence(&figure->search, &figure->given, figure->load, measurement);
    disk_conclude(session, measurement, &figure->options);
    if (figure->options.user_timed)
        disk_note_not_ruled_out(session->result, measurement);
    if (!measurement->incomplete)
        disk_note_spent_burst(session, trial, measurement);
}

void disk_figure_finish(struct disk_figure *figure, bool all_rounds)
{
    while (all_rounds && disk_figure_round(figure, figure->session->below.refills))
        continue;
    if (figure->measurement && figure->load.test != DISK_FILES)
        conclude(figure);
    rounds_free(&figure->rounds);
    disk_search_end(&figure->search);
}

struct measurement *disk_measure(struct disk_session *session, struct disk_load *load,
                                 const struct disk_options *options)
{
    struct disk_figure figure;
    disk_figure_begin(&figure, session, load, options);
    disk_figure_finish(&figure, true);
    if (figure.load.block_bytes)
        *load = figure.load;
    return figure.measurement;
}
