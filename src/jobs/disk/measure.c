#include "jobs/disk/measure.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/disk/disk.h"
#include "jobs/disk/files.h"
#include "jobs/disk/prepare.h"
#include "jobs/disk/run.h"
#include "jobs/disk/search.h"
#include "run/budget.h"

#include <unistd.h>

#define RANDOM_BLOCK 4096
#define MIN_STEADY_SECONDS 1.5
#define MAX_STEADY_SECONDS 5.0
#define WARM_UP_SECONDS 0.25

// A figure's time budget: the window and 3 s more with a search, and 2 s without. Part is kept back
// for the warm-up, the drain and a trial that runs over.
#define SEARCH_EXTRA_SECONDS 3.0
#define UNSEARCHED_SECONDS 2.0
#define KEPT_BACK_SECONDS 0.7
#define MAX_SEARCH_SECONDS 12.0
#define FILLING_SHARE 0.35
#define PROBING_SHARE 0.25

#define PACED_SECONDS_IN_FLIGHT 0.25
#define PACED_OPS_PER_WORKER 100e3
#define NO_OP_SECONDS 0.02
#define BURST_FACTOR 2.0

int disk_load_check(const struct disk_session *session, const struct disk_load *load,
                    struct error *error)
{
    const struct target *target = &session->target;
    const char *test = disk_test_names[load->test];
    struct disk_load least = *load;
    least.depth = MAX(load->depth, 1);
    least.workers = MAX(load->workers, 1);
    least.block_bytes =
        load->block_bytes ? load->block_bytes : MAX(RANDOM_BLOCK, target->alignment);
    const uint64_t threads = disk_load_threads(session, &least);
    const bool has_own_files =
        load->test == DISK_FILES || (load->test == DISK_COMMIT && load->commit == COMMIT_APPEND);
    if (has_own_files && target->kind != TARGET_DIRECTORY)
        return REFUSE(error, "%s needs a file system, and %s is a device. Name a directory%s.",
                      test, target->path,
                      load->test == DISK_COMMIT ? ", or use --commit overwrite" : "");
    if (!session->mode.buffered && load->test != DISK_FILES &&
        least.block_bytes % target->alignment)
        return REFUSE(
            error,
            "cannot use blocks of %llu bytes on %s: direct I/O there must be aligned to %llu. "
            "Use --block %llu, or --buffered.",
            (unsigned long long)least.block_bytes, target->path,
            (unsigned long long)target->alignment,
            (unsigned long long)roundup(least.block_bytes, target->alignment));
    if (budget_check_memory(disk_load_memory(session, &least), "block, depth and workers together",
                            error) < 0)
        return -1;
    if (threads > MAX_WORKERS)
        return REFUSE(error,
                      "without io_uring this depth takes %llu threads, and the most is %d. Lower "
                      "--depth or --workers.",
                      (unsigned long long)threads, MAX_WORKERS);
    if (!target->writable && target->size < least.block_bytes && target->size < RANDOM_BLOCK)
        return REFUSE(error,
                      "cannot measure %s: it holds only %s, less than one block. Name a larger "
                      "file, or its directory.",
                      target->path, format_size((double)target->size).text);
    // Files of their own lie beside the scratch file, and the two share the cap on space.
    const uint64_t room = has_own_files ? target->side_bytes : target->size;
    const uint64_t blocks =
        target->writable ? room / least.block_bytes : disk_blocks_available(session, &least);
    if (blocks < threads)
        return REFUSE(error,
                      "%s on %s has room for %llu block%s of %s, and needs %llu. Use a smaller "
                      "--block, or %s.",
                      test, target->path, (unsigned long long)blocks, plural((double)blocks),
                      format_size((double)least.block_bytes).text, (unsigned long long)threads,
                      has_own_files ? "free more space: this test takes at most 3% of it"
                                    : "a larger target");
    return 0;
}

void disk_load_choose(const struct disk_session *session, struct disk_load *load)
{
    const struct disk_traits *traits = &disk_traits[load->test];
    const bool paced = load->ops_per_second > 0;
    // The page cache takes writes one at a time whatever the depth, so there is nothing to search.
    const bool plain = traits->serial || (session->mode.buffered && traits->write_percent);
    if (load->test == DISK_COMMIT && !load->commit)
        load->commit = session->target.kind == TARGET_DIRECTORY ? COMMIT_APPEND : COMMIT_OVERWRITE;
    if (!load->block_bytes && !traits->sequential)
        load->block_bytes = MAX(RANDOM_BLOCK, session->target.alignment);
    if (!load->block_bytes && (plain || paced))
        load->block_bytes = session->target.size >= 16 * MIB ? 128 * KIB : RANDOM_BLOCK;
    if (!load->workers && (plain || paced))
        load->workers = plain ? 1
                              : MIN(1 + (uint64_t)(load->ops_per_second / PACED_OPS_PER_WORKER),
                                    session->cpus.count);
    if (!load->depth && plain)
        load->depth = 1;
    if (!load->depth && paced) {
        const uint64_t room =
            MIN((uint64_t)fmin(16 * MIB, session->memory_bytes), session->target.size) /
            load->block_bytes;
        const uint64_t most = MIN(session->mode.engine == ENGINE_SYNC ? 16 : 256, room);
        load->depth =
            MAX(MIN(4 + (uint64_t)(load->ops_per_second * PACED_SECONDS_IN_FLIGHT), most) /
                    load->workers,
                1);
    }
}

static bool is_open(const struct disk_load *load)
{
    return !load->block_bytes || !load->depth || !load->workers;
}

struct window_plan disk_options_plan(const struct disk_options *options)
{
    const double most = options->most_seconds > 0 ? options->most_seconds : MAX_STEADY_SECONDS;
    const bool timed = options->seconds > 0;
    return (struct window_plan){
        .warm_up_seconds = timed ? MIN(WARM_UP_SECONDS, options->seconds / 4) : WARM_UP_SECONDS,
        .seconds = timed ? options->seconds : most,
        .least_seconds = timed ? 0 : MIN(MIN_STEADY_SECONDS, most),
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

double disk_measure_seconds(const struct disk_load *load, const struct disk_options *options)
{
    const struct window_plan plan = disk_options_plan(options);
    const bool prepares =
        !options->like && !(load->test == DISK_COMMIT && load->commit != COMMIT_OVERWRITE);
    return plan.seconds + plan.warm_up_seconds + (prepares ? search_budget(load, options) : 0);
}

struct measurement *disk_conclude(struct disk_session *session, struct measurement *measurement,
                                  const struct disk_options *options)
{
    measurement->scope = options->scope ? options->scope : SCOPE_TOTAL;
    measurement->stage = text_copy(options->stage);
    measurement->offered_share = options->offered_share > 0 ? options->offered_share : NAN;
    disk_judge_trust(measurement);
    disk_judge_limit(measurement);
    disk_note_findings(session->result, result_add(session->result, measurement));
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
    struct measurement *measurement = disk_run(session, load, &plan);
    if (measurement && watch_cache && !session->stopped)
        measurement->disk->cached_share =
            MAX(0, target_cached_share(target, false) - fmax(before, 0));
    session->filled |= load->test == DISK_SEQ_WRITE && !session->mode.target.size;
    return measurement;
}

// How near the run came to what one worker can do when the kernel does nothing.
static double share_of_no_op(const struct disk_session *session, const struct disk_load *load,
                             double rate)
{
    struct disk_session *idle = alloc_zeroed(1, sizeof *idle);
    *idle = *session;
    idle->mode = (struct disk_mode){.engine = ENGINE_IO_URING, .no_op = true};
    idle->target.fd = -1;
    struct disk_load one = *load;
    one.workers = 1;
    const struct window_plan plan = {.seconds = NO_OP_SECONDS};
    struct measurement *measurement = disk_run(idle, &one, &plan);
    const double most = measurement ? measurement->ops_per_second * (double)load->workers : NAN;
    schema_free(&measurement_schema, measurement);
    free(idle);
    return rate / most;
}

// A search can spend a burst allowance, and the window then sees only what follows.
static void note_spent_burst(struct disk_session *session, const struct measurement *trial,
                             const struct measurement *ceiling)
{
    // A core's share varies, and a throttle's first slice is free: neither is a disk's burst.
    if (ceiling->limit == CAUSE_CPU || ceiling->limit == CAUSE_THROTTLE || ceiling->disk->no_op)
        return;
    if (!trial || known(ceiling->step_down.at_seconds) || ceiling->trust == TRUST_SUSPECT ||
        !(trial->bytes_per_second >
          BURST_FACTOR * ceiling->bytes_per_second * (1 + fmax(ceiling->margin, 0))))
        return;
    finding_cite(
        result_note(session->result, SEVERITY_WARNING, "step-down", ceiling->target,
                    "Spent burst credits or a full cache are the usual causes, but neither is "
                    "proven here. Plan for the lower rate, which is the one reported.",
                    "%s on %s reached %s in a short trial, but then held only %s.", ceiling->test,
                    ceiling->target, format_byte_rate(trial->bytes_per_second).text,
                    format_byte_rate(ceiling->bytes_per_second).text),
        ceiling);
}

static void gather_evidence(struct disk_search *search, const struct disk_load *given,
                            struct disk_load load, struct measurement *ceiling)
{
    const struct disk_session *session = search->session;
    const struct disk_traits *traits = &disk_traits[load.test];
    ceiling->disk->deeper_gain = search->deeper_gain;
    ceiling->disk->wider_gain = search->wider_gain;
    if (load.ops_per_second > 0 || load.test == DISK_COMMIT ||
        (session->mode.buffered && traits->write_percent))
        return;
    // Later tests read what the window wrote, so these trials must not make new space of it.
    const double spare = (double)(session->target.size - extents_bytes(&session->target.written));
    load.overwrite = load.test == DISK_SEQ_WRITE &&
                     spare < ceiling->bytes_per_second * search->trial_seconds * 8;
    if (session->mode.engine == ENGINE_IO_URING && !session->mode.no_op)
        ceiling->disk->tool_share = share_of_no_op(session, &load, ceiling->ops_per_second);
    if (!session->mode.no_op && !session->target.mount->memory_backed)
        disk_search_probe(search, &load, ceiling);
    if (!given->depth && !(ceiling->disk->deeper_gain >= DISK_REAL_GAIN))
        disk_search_knee(search, &load, ceiling);
}

static void inherit_evidence(const struct measurement *like, struct measurement *measurement)
{
    // What more depth did for the ceiling holds for any run that reaches the ceiling.
    FOR_EACH (name, like->searched)
        text_list_add(&measurement->searched, name);
    if (measurement->bytes_per_second < 0.9 * like->bytes_per_second)
        return;
    measurement->disk->deeper_gain = like->disk->deeper_gain;
    measurement->disk->wider_gain = like->disk->wider_gain;
    measurement->disk->block_exponent = like->disk->block_exponent;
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

struct measurement *disk_measure(struct disk_session *session, struct disk_load *load,
                                 const struct disk_options *options)
{
    if (session->stopped)
        return NULL;
    disk_load_choose(session, load);
    if (load->test == DISK_FILES)
        return disk_files_measure(session, load, options);
    const struct disk_load given = *load;
    const double budget = search_budget(load, options);
    const uint64_t began_ns = clock_ns();
    const struct disk_load first = {load->test, load->commit, MAX(load->block_bytes, RANDOM_BLOCK),
                                    MAX(load->depth, 1), MAX(load->workers, 1)};
    const double for_filling = MIN(budget * FILLING_SHARE, 2);
    if (load->test != DISK_SEQ_WRITE && !disk_prepare(session, &first, for_filling, 0))
        return NULL;

    struct disk_search search;
    // Filling that runs over does not cost the search its time: a late ceiling beats a false one.
    const double filling =
        session->mode.target.size ? 0 : MIN(seconds_since(began_ns), for_filling);
    disk_search_start(&search, session, budget * (1 - PROBING_SHARE) - filling);
    if (is_open(load))
        disk_search_run(&search, load);
    const struct measurement *trial = disk_search_trial_at(&search, load);
    const double left =
        budget * PROBING_SHARE + seconds_of(search.search.deadline_ns) - seconds_of(clock_ns());

    struct measurement *measurement =
        session->stopped
            ? NULL
            : run_window(session, load, options, trial ? trial->bytes_per_second : INFINITY);
    if (measurement) {
        list_searched(&given, measurement);
        search.search.deadline_ns = clock_ns() + ns_of(left);
        if (options->like)
            inherit_evidence(options->like, measurement);
        else if (!session->stopped)
            gather_evidence(&search, &given, *load, measurement);
        disk_conclude(session, measurement, options);
        if (!measurement->incomplete)
            note_spent_burst(session, trial, measurement);
    }
    disk_search_end(&search);
    return measurement;
}
