#include "diagnose/contention/contention.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame.h"
#include "diagnose/contention/suspects.h"
#include "diagnose/thresholds.h"
#include "model/episode.h"

// The question is about I/O, so steal or late wake-ups alone count for less than a slow request.
#define UNFELT_WEIGHT 0.25
#define FELT_SLOWDOWN 1.25

struct inquiry {
    struct timeline *timeline;
    LIST(struct verdict *) episodes;
};

static struct stretch whole_of(const struct timeline *timeline)
{
    return (struct stretch){0, timeline->end_seconds.count};
}

// How much less the victim got done, over all the disks.
static double victim_slowdown(const struct timeline *timeline, struct trouble trouble)
{
    double calm = 0;
    double during = 0;
    FOR_EACH (track, timeline->tracks) {
        if (track->probe != PROBE_READ)
            continue;
        const struct number_list *rates = &track->victim_bytes_per_second;
        calm += trouble.calm.first < trouble.calm.end ? timeline_mean(timeline, rates, trouble.calm)
                                                      : track->baseline.victim_bytes_per_second;
        during += timeline_mean(timeline, rates, trouble.during);
    }
    return during > 0 && calm > during ? calm / during : NAN;
}

static struct blame open_case(const struct timeline *timeline, const struct track *track,
                              struct trouble trouble)
{
    struct verdict *verdict = schema_new(&verdict_schema);
    struct episode *episode = verdict->episode = schema_new(&episode_schema);
    episode->start_seconds = timeline_start_of(timeline, trouble.during.first);
    episode->started_at = timeline->started_at + episode->start_seconds;
    episode->seconds = timeline_seconds(timeline, trouble.during);
    episode->from_start = trouble.during.first == 0;
    episode->to_end = trouble.during.end == timeline->end_seconds.count;
    episode->slowdown = victim_slowdown(timeline, trouble);
    verdict->host = text_copy(timeline->host);
    verdict->subject = text_copy(track && track->target ? track->target : "CPUs");
    if (track && track->measurement)
        text_list_add(&verdict->measurements, track->measurement);
    return (struct blame){timeline, track, trouble, verdict};
}

static double overlap_seconds(const struct episode *a, const struct episode *b)
{
    return fmin(a->start_seconds + a->seconds, b->start_seconds + b->seconds) -
           fmax(a->start_seconds, b->start_seconds);
}

// One hog or rule shows in several probes, and is still one episode.
static bool repeats(const struct verdict *earlier, const struct verdict *later)
{
    const bool machine_wide = later->cause == CAUSE_CPU || later->cause == CAUSE_THROTTLE ||
                              later->episode->probe == PROBE_WAKE_UP;
    return earlier->cause == later->cause &&
           text_equal(earlier->episode->rule, later->episode->rule) &&
           (machine_wide || text_equal(earlier->subject, later->subject)) &&
           overlap_seconds(earlier->episode, later->episode) >= later->episode->seconds / 2;
}

static void close_case(struct inquiry *inquiry, const struct blame *blame, bool decided)
{
    FOR_EACH (earlier, inquiry->episodes) {
        if (!decided || !repeats(earlier, blame->verdict))
            continue;
        if (!known(earlier->episode->slowdown))
            earlier->episode->slowdown = blame->verdict->episode->slowdown;
        decided = false;
    }
    if (decided)
        LIST_PUSH(inquiry->episodes, blame->verdict);
    else
        schema_free(&verdict_schema, blame->verdict);
}

static void examine_throttle(struct inquiry *inquiry, const struct throttle_track *throttle)
{
    const struct timeline *timeline = inquiry->timeline;
    const struct track *bound = NULL;
    FOR_EACH (track, timeline->tracks)
        if (!bound && throttle->limit.device &&
            text_list_has(&track->queues, throttle->limit.device))
            bound = track;
    const bool quota = throttle->limit.kind == LIMIT_CPU;
    struct trouble_list found = stretches_above(timeline, &throttle->share,
                                                quota ? QUOTA_BINDS_SHARE : THROTTLE_FULL_SHARE);
    FOR_EACH (trouble, found) {
        const struct blame blame = open_case(timeline, bound, trouble);
        close_case(inquiry, &blame, blame_throttle(&blame, throttle));
    }
    free(found.items);
}

// Time lost to a quota also counts as time on the run queue.
static bool blame_victim_wait(const struct blame *blame)
{
    FOR_EACH (throttle, blame->timeline->throttles)
        if (throttle->limit.kind == LIMIT_CPU && blame_throttle(blame, throttle))
            return true;
    return blame_starved_victim(blame);
}

static void examine_column(struct inquiry *inquiry, const struct number_list *column, double level,
                           bool (*rule)(const struct blame *blame))
{
    struct trouble_list found = stretches_above(inquiry->timeline, column, level);
    FOR_EACH (trouble, found) {
        const struct blame blame = open_case(inquiry->timeline, NULL, trouble);
        close_case(inquiry, &blame, rule(&blame));
    }
    free(found.items);
}

static void examine_track(struct inquiry *inquiry, const struct track *track)
{
    const struct timeline *timeline = inquiry->timeline;
    struct trouble_list found = stretches_slow(timeline, track);
    FOR_EACH (trouble, found) {
        const struct blame blame = open_case(timeline, track, trouble);
        struct episode *episode = blame.verdict->episode;
        episode->probe = track->probe;
        episode->quiet_ns = track->quiet_ns;
        episode->typical_ns = timeline_mean(timeline, &track->typical_ns, trouble.during);
        episode->worst_ns = timeline_max(&track->worst_ns, trouble.during);
        episode->slowdown = episode->typical_ns / episode->quiet_ns;
        close_case(inquiry, &blame, blame_slow_probe(&blame));
    }
    if (found.count == 0 && track->probe == PROBE_READ && !known(track->baseline.typical_ns)) {
        const struct blame blame =
            open_case(timeline, track, (struct trouble){.during = whole_of(timeline)});
        close_case(inquiry, &blame, blame_crowding(&blame));
    }
    free(found.items);
}

static int by_start(const void *a, const void *b)
{
    const double x = (*(struct verdict *const *)a)->episode->start_seconds;
    const double y = (*(struct verdict *const *)b)->episode->start_seconds;
    return (x > y) - (x < y);
}

static void find_period(const struct inquiry *inquiry, struct verdict *verdict)
{
    struct number_list starts = {0};
    FOR_EACH (other, inquiry->episodes)
        if (other->cause == verdict->cause && text_equal(other->subject, verdict->subject) &&
            !other->episode->from_start)
            LIST_PUSH(starts, other->episode->start_seconds);
    verdict->episode->period_seconds =
        stretches_period(&starts, inquiry->timeline->interval_seconds);
    free(starts.items);
}

static void find_episodes(struct inquiry *inquiry)
{
    struct timeline *timeline = inquiry->timeline;
    FOR_EACH (track, timeline->tracks)
        track->quiet_ns = known(track->baseline.typical_ns) ? track->baseline.typical_ns
                                                            : stretches_quiet_ns(timeline, track);
    FOR_EACH (throttle, timeline->throttles)
        examine_throttle(inquiry, throttle);
    examine_column(inquiry, &timeline->victim_wait_share, STARVED_SHARE, blame_victim_wait);
    examine_column(inquiry, &timeline->steal_share, STOLEN_SHARE, blame_steal);
    // A victim's own threads say better than the probe's whether it waited for a CPU.
    FOR_EACH (track, timeline->tracks)
        if (track->probe != PROBE_WAKE_UP || !timeline_has_victim(timeline))
            examine_track(inquiry, track);
    if (inquiry->episodes.count > 0)
        qsort(inquiry->episodes.items, inquiry->episodes.count, sizeof(struct verdict *), by_start);
    FOR_EACH (verdict, inquiry->episodes)
        find_period(inquiry, verdict);
}

static bool is_felt(const struct timeline *timeline, const struct verdict *verdict)
{
    const struct episode *episode = verdict->episode;
    const bool steal_alone = episode->probe == PROBE_ABSENT && verdict->cause == CAUSE_OUTSIDE;
    if (steal_alone)
        return timeline_has_victim(timeline) && episode->slowdown >= FELT_SLOWDOWN;
    return episode->probe != PROBE_WAKE_UP;
}

// The time under episodes that come in order of their starts, and may overlap.
struct cover {
    double seconds, until;
};

static void cover_extend(struct cover *cover, const struct episode *episode)
{
    const double end = fmax(episode->start_seconds + episode->seconds, cover->until);
    cover->seconds += end - fmax(episode->start_seconds, cover->until);
    cover->until = end;
}

struct cause_count {
    size_t count;
    double seconds, weight;
    const struct verdict *longest;
};

static struct cause_count count_cause(const struct inquiry *inquiry, enum cause cause)
{
    struct cause_count tally = {0};
    struct cover all = {0};
    struct cover felt = {0};
    double heaviest = 0;
    FOR_EACH (verdict, inquiry->episodes) {
        if (verdict->cause != cause)
            continue;
        double weight = verdict->episode->seconds;
        cover_extend(&all, verdict->episode);
        if (is_felt(inquiry->timeline, verdict))
            cover_extend(&felt, verdict->episode);
        else
            weight *= UNFELT_WEIGHT;
        tally.count++;
        if (!tally.longest || weight > heaviest) {
            tally.longest = verdict;
            heaviest = weight;
        }
    }
    tally.seconds = all.seconds;
    tally.weight = felt.seconds + UNFELT_WEIGHT * (all.seconds - felt.seconds);
    return tally;
}

// The cause that lasted longest. What was seen directly wins a near tie with what was inferred.
static struct cause_count main_cause(const struct inquiry *inquiry)
{
    static const enum cause order[] = {CAUSE_THROTTLE, CAUSE_CPU, CAUSE_LOCAL_PROCESS,
                                       CAUSE_OUTSIDE, CAUSE_UNKNOWN};
    struct cause_count best = {0};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct cause_count tally = count_cause(inquiry, order[i]);
        if (tally.weight > 1.2 * best.weight)
            best = tally;
    }
    return best.longest ? best : count_cause(inquiry, CAUSE_NONE);
}

static struct verdict *sum_up(const struct inquiry *inquiry, struct cause_count tally)
{
    const struct timeline *timeline = inquiry->timeline;
    const struct episode *longest = tally.longest->episode;
    struct verdict *overall = schema_copy(&verdict_schema, tally.longest);
    schema_free(&episode_schema, overall->episode);
    overall->episode = NULL;
    const struct label total = format_seconds(timeline_seconds(timeline, whole_of(timeline)));
    if (tally.count > 1)
        text_append(&overall->summary, " %zu episodes with this cause took %s of %s.", tally.count,
                    format_seconds(tally.seconds).text, total.text);
    else if (!longest->from_start || !longest->to_end)
        text_append(&overall->summary, " It lasted %s of %s.", format_seconds(tally.seconds).text,
                    total.text);
    else if (!known(longest->quiet_ns) && overall->cause != CAUSE_LOCAL_PROCESS)
        text_append(&overall->summary, " That held from start to end.");
    if (known(longest->period_seconds))
        text_append(&overall->summary, " They recur every %s.",
                    format_seconds(longest->period_seconds).text);
    return overall;
}

static void describe_steady(const struct timeline *timeline, const struct track *track,
                            struct verdict *overall)
{
    const double typical = timeline_mean(timeline, &track->typical_ns, whole_of(timeline));
    if (!known(typical))
        return;
    char *name = blame_probe_name(track);
    char *line = text_format("The probe's %s took %s on average", name, format_ns(typical).text);
    if (known(track->baseline.typical_ns))
        text_append(&line, ", and the baseline's quiet level is %s",
                    format_ns(track->quiet_ns).text);
    struct verdict *users = schema_new(&verdict_schema);
    if (track->probe == PROBE_READ &&
        suspects_present(timeline, track, whole_of(timeline), users) >= 0.5) {
        double share = 0;
        char *names = suspects_names(users, &share);
        text_append(&line, ", while %s did %s of the I/O there", names, format_percent(share).text);
        free(names);
    }
    text_append(&line, ".");
    LIST_PUSH(overall->evidence, line);
    schema_free(&verdict_schema, users);
    free(name);
}

static struct verdict *sum_up_calm(const struct timeline *timeline)
{
    struct verdict *overall = schema_new(&verdict_schema);
    const double seconds = timeline_seconds(timeline, whole_of(timeline));
    overall->host = text_copy(timeline->host);
    bool compared = true;
    bool probed = false;
    FOR_EACH (track, timeline->tracks) {
        describe_steady(timeline, track, overall);
        if (track->probe == PROBE_WAKE_UP)
            continue;
        if (!overall->subject)
            overall->subject = text_copy(track->target);
        compared &= known(track->baseline.typical_ns);
        probed |= track->typical_ns.count >= 2;
    }
    overall->cause = probed ? CAUSE_NONE : CAUSE_UNKNOWN;
    if (!probed) {
        overall->summary = text_copy("Too little was recorded to judge.");
        LIST_PUSH(overall->advice,
                  text_format("Record for at least %s.",
                              format_seconds(fmax(3 * timeline->interval_seconds, 3)).text));
    } else if (compared) {
        overall->confidence = CONFIDENCE_CLEAR;
        text_set(&overall->summary,
                 "Nothing was slower than the baseline by enough to count, in %s.",
                 format_seconds(seconds).text);
    } else {
        overall->confidence = CONFIDENCE_LIKELY;
        text_set(&overall->summary,
                 "Nothing slowed in %s. If this level is itself too slow: slow from start to end, "
                 "with no baseline, is not evidence of a neighbour.",
                 format_seconds(seconds).text);
        text_list_add(&overall->advice, "Record for longer, or save a run at a good time with "
                                        "-o FILE and pass it as --baseline FILE.");
    }
    return overall;
}

static void note_blind_spots(const struct timeline *timeline, struct result *result)
{
    if (timeline->processes_hidden || timeline->victim_hidden)
        result_note(result, SEVERITY_INFO, "limited-view", NULL, "Run as root to see it.",
                    "The I/O of other users' processes%s could not be seen. It still counts in "
                    "the device's totals, but cannot be named.",
                    timeline->victim_hidden ? ", the victim included," : "");
    FOR_EACH (track, timeline->tracks)
        if (track->probe == PROBE_READ && track->queue.count == 0 && track->typical_ns.count > 0)
            result_note(result, SEVERITY_INFO, "no-device-counters", track->target, NULL,
                        "%s has no device counters, so a slowdown there can be timed but not "
                        "placed outside this machine.",
                        track->target ? track->target : "A directory");
}

void contention_diagnose(struct timeline *timeline, struct result *result)
{
    struct inquiry inquiry = {.timeline = timeline};
    find_episodes(&inquiry);
    const struct cause_count tally = main_cause(&inquiry);
    LIST_PUSH(result->verdicts, tally.longest ? sum_up(&inquiry, tally) : sum_up_calm(timeline));
    FOR_EACH (verdict, inquiry.episodes)
        LIST_PUSH(result->verdicts, verdict);
    free(inquiry.episodes.items);
    note_blind_spots(timeline, result);
}
