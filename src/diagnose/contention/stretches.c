#include "diagnose/contention/stretches.h"

#include "diagnose/thresholds.h"
#include "stats/summary.h"

#define SLOW_RATIO 2.0
#define STILL_SLOW_RATIO 1.5
// Waking from a deep idle state alone can add this much to a fast device or link.
#define MIN_DELAY_NS 200e3
#define MIN_LATENESS_NS 500e3

#define STALL_RATIO 20.0
#define MIN_SECONDS 0.9
#define CALM_SECONDS 60.0

enum mark {
    MARK_CALM,
    MARK_DOUBTFUL, // continues a stretch, but does not make one
    MARK_BAD,
    MARK_STALL, // makes one by itself
};

struct weighted {
    double value, seconds;
};

static int by_value(const void *a, const void *b)
{
    const double x = ((const struct weighted *)a)->value;
    const double y = ((const struct weighted *)b)->value;
    return (x > y) - (x < y);
}

// Of the samples up to `ceiling`, each counted by its length.
static double quantile_in_time(const struct timeline *timeline, const struct number_list *column,
                               double share, double ceiling)
{
    LIST(struct weighted) samples = {0};
    double total = 0;
    for (size_t i = 0; i < column->count; i++) {
        const double seconds = timeline_seconds(timeline, (struct stretch){i, i + 1});
        if (column->items[i] <= ceiling && seconds > 0) {
            LIST_PUSH(samples, {column->items[i], seconds});
            total += seconds;
        }
    }
    if (samples.count > 0)
        qsort(samples.items, samples.count, sizeof *samples.items, by_value);
    double value = NAN;
    double passed = 0;
    for (size_t i = 0; i < samples.count && passed < share * total; i++) {
        value = samples.items[i].value;
        passed += samples.items[i].seconds;
    }
    free(samples.items);
    return value;
}

double stretches_quiet_ns(const struct timeline *timeline, const struct track *track)
{
    // A short run needs a larger part of itself before a good stretch is more than luck.
    const bool brief = timeline_start_of(timeline, timeline->end_seconds.count) < 60;
    const double low = quantile_in_time(timeline, &track->typical_ns, brief ? 0.2 : 0.1, INFINITY);
    const double quiet = quantile_in_time(timeline, &track->typical_ns, 0.5, low * SLOW_RATIO);
    // A disk may be slow by nature, but no free CPU takes this long to wake a thread.
    if (track->probe == PROBE_WAKE_UP && quiet > MIN_LATENESS_NS)
        return MIN_LATENESS_NS;
    return quiet;
}

// The samples before `during`, or else those after it. The one at the edge is partly disturbed.
static struct stretch calm_beside(const struct timeline *timeline, struct stretch during,
                                  struct stretch free_of_others)
{
    struct stretch before = {free_of_others.first, during.first};
    struct stretch after = {during.end, free_of_others.end};
    before.end -= before.end - before.first > 1;
    after.first += after.end - after.first > 1;
    while (timeline_seconds(timeline, (struct stretch){before.first + 1, before.end}) >=
           CALM_SECONDS)
        before.first++;
    while (after.end > after.first &&
           timeline_seconds(timeline, (struct stretch){after.first, after.end - 1}) >= CALM_SECONDS)
        after.end--;
    return before.end > before.first ? before : after;
}

static void find_calm(const struct timeline *timeline, struct trouble_list *found)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct stretch between = {i > 0 ? found->items[i - 1].during.end : 0,
                                        i + 1 < found->count ? found->items[i + 1].during.first
                                                             : timeline->end_seconds.count};
        found->items[i].calm = calm_beside(timeline, found->items[i].during, between);
    }
}

// A doubtful moment at either edge is the episode coming or going, but a longer spell is not.
static struct stretch trimmed(const struct timeline *timeline, const enum mark *marks,
                              struct stretch run)
{
    struct stretch core = run;
    while (marks[core.first] < MARK_BAD)
        core.first++;
    while (marks[core.end - 1] < MARK_BAD)
        core.end--;
    if (timeline_seconds(timeline, (struct stretch){run.first, core.first}) < MIN_SECONDS)
        core.first = run.first;
    if (timeline_seconds(timeline, (struct stretch){core.end, run.end}) < MIN_SECONDS)
        core.end = run.end;
    return core;
}

static struct trouble_list gather(const struct timeline *timeline, const enum mark *marks)
{
    struct trouble_list found = {0};
    const size_t count = timeline->end_seconds.count;
    for (size_t first = 0, end = 0; first < count; first = MAX(end, first + 1)) {
        double bad_seconds = 0;
        bool stalled = false;
        for (end = first; end < count && marks[end] != MARK_CALM; end++) {
            if (marks[end] >= MARK_BAD)
                bad_seconds += timeline_seconds(timeline, (struct stretch){end, end + 1});
            stalled |= marks[end] == MARK_STALL;
        }
        if (!(bad_seconds >= MIN_SECONDS) && !stalled)
            continue;
        const struct stretch during = trimmed(timeline, marks, (struct stretch){first, end});
        // One good sample does not split an episode.
        struct stretch *last = found.count > 0 ? &found.items[found.count - 1].during : NULL;
        if (last &&
            timeline_seconds(timeline, (struct stretch){last->end, during.first}) < MIN_SECONDS)
            last->end = during.end;
        else
            LIST_PUSH(found, {.during = during});
    }
    find_calm(timeline, &found);
    return found;
}

static enum mark mark_of(const struct timeline *timeline, const struct track *track, size_t sample)
{
    const double quiet = track->quiet_ns;
    const double typical = column_at(&track->typical_ns, sample);
    const double least = track->probe == PROBE_WAKE_UP ? MIN_LATENESS_NS : MIN_DELAY_NS;
    // In a long merged sample, one stall says nothing about the rest.
    const double seconds = timeline_seconds(timeline, (struct stretch){sample, sample + 1});
    const double stall = fmax(fmax(STALL_NS, STALL_RATIO * quiet), seconds * 1e9 / 4);
    if (known(quiet) && column_at(&track->worst_ns, sample) >= stall)
        return MARK_STALL;
    if (typical >= SLOW_RATIO * quiet && typical >= quiet + least)
        return MARK_BAD;
    if (typical >= STILL_SLOW_RATIO * quiet && typical >= quiet + least / 2)
        return MARK_DOUBTFUL;
    // Late wake-ups come by chance, so a few prompt ones do not end an episode on full CPUs.
    if (track->probe == PROBE_WAKE_UP && column_at(&timeline->cpu_busy_share, sample) >= FULL_SHARE)
        return MARK_DOUBTFUL;
    return MARK_CALM;
}

struct trouble_list stretches_slow(const struct timeline *timeline, const struct track *track)
{
    enum mark *marks = alloc_zeroed(timeline->end_seconds.count + 1, sizeof *marks);
    for (size_t i = 0; i < timeline->end_seconds.count; i++)
        marks[i] = mark_of(timeline, track, i);
    const struct trouble_list found = gather(timeline, marks);
    free(marks);
    return found;
}

struct trouble_list stretches_above(const struct timeline *timeline,
                                    const struct number_list *column, double level)
{
    enum mark *marks = alloc_zeroed(timeline->end_seconds.count + 1, sizeof *marks);
    for (size_t i = 0; i < timeline->end_seconds.count; i++) {
        if (column_at(column, i) >= level)
            marks[i] = MARK_BAD;
        else if (column_at(column, i) >= 0.75 * level)
            marks[i] = MARK_DOUBTFUL;
    }
    const struct trouble_list found = gather(timeline, marks);
    free(marks);
    return found;
}

struct track_level stretches_level(const struct timeline *timeline, const struct track *track,
                                   struct stretch stretch)
{
    return (struct track_level){
        .typical_ns = timeline_mean(timeline, &track->typical_ns, stretch),
        .wait_ns = timeline_mean(timeline, &track->wait_ns, stretch),
        .queue = timeline_mean(timeline, &track->queue, stretch),
        .ops_per_second = timeline_mean(timeline, &track->ops_per_second, stretch),
        .bytes_per_second = timeline_mean(timeline, &track->bytes_per_second, stretch),
        .victim_bytes_per_second =
            timeline_mean(timeline, &track->victim_bytes_per_second, stretch),
        .other_bytes_per_second = timeline_mean(timeline, &track->other_bytes_per_second, stretch),
    };
}

double stretches_period(const struct number_list *starts, double resolution_seconds)
{
    if (starts->count < 3)
        return NAN;
    struct number_list gaps = {0};
    for (size_t i = 1; i < starts->count; i++)
        LIST_PUSH(gaps, starts->items[i] - starts->items[i - 1]);
    const double usual = summary_quantile(gaps.items, gaps.count, 0.5);
    // Each start is known only to a sample, so two equal gaps can differ by two samples.
    const double tolerance = fmax(0.05 * usual, fmin(2.1 * resolution_seconds, 0.3 * usual));
    double sum = 0;
    double regular = 0;
    FOR_EACH (gap, gaps) {
        if (fabs(gap - usual) <= tolerance) {
            sum += gap;
            regular++;
        }
    }
    // A missed or stray episode now and then does not spoil the pattern.
    const bool periodic = regular >= 2 && regular >= 0.7 * (double)gaps.count;
    free(gaps.items);
    return periodic ? sum / regular : NAN;
}
