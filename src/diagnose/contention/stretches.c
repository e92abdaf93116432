#include "diagnose/contention/stretches.h"

#include "diagnose/thresholds.h"
#include "stats/summary.h"

// Devices count whole milliseconds, so the mean of a few quick requests can read as nothing.
#define WAIT_RESOLUTION_NS 125e3
// No free CPU takes this long to wake a thread.
#define MIN_LATENESS_NS 500e3
// A mean over requests of every size and kind varies more than a probe's median.
#define MIXED_SLOW_RATIO 3.0
#define MIXED_MIN_DELAY_NS 1e6
// One request that takes this long, and this many times the usual, is an episode by itself.
#define STALL_NS 250e6
#define STALL_RATIO 20.0
// Late requests are an episode when there are this many, this close together. Healthy disks have
// one now and then.
#define TAIL_RATIO 8.0
#define TAIL_COUNT 3
#define TAIL_GAP_SECONDS 3.0
// A run of slow samples this long stands by itself, and is no part of a tail.
#define SOLID_SECONDS 1.9
// Two samples, which end a little off their schedule.
#define MIN_SECONDS 0.9
// The quiet level must have held for this long, or for this share of a long run, to be no luck.
#define QUIET_SECONDS 1.4
#define QUIET_SHARE 0.05
#define BRIEF_QUIET_SHARE 0.2
// What is further from an episode than this says little about the load just before it.
#define CALM_SECONDS 60.0
// A victim's usual pace is one that it reaches for a fifth of the time.
#define TYPICAL_PACE_QUANTILE 0.8

enum mark {
    MARK_CALM,
    MARK_DOUBTFUL, // continues a stretch, but does not make one
    MARK_BAD,
    MARK_DECISIVE, // makes one by itself
};

static double quiet_level(const struct timeline *timeline, const struct number_list *column)
{
    double seconds = 0;
    for (size_t i = 0; i < column->count; i++)
        seconds += known(column->items[i]) ? sample_seconds(timeline, i) : 0;
    const double share = fmin(fmax(QUIET_SECONDS / seconds, QUIET_SHARE), BRIEF_QUIET_SHARE);
    // Lucky samples here and there are no level, so a sample is no better than its better
    // neighbour.
    struct number_list held = {0};
    for (size_t i = 0; i < column->count; i++) {
        const double own = column->items[i];
        const double other = fmin(column_at(column, i - 1), column_at(column, i + 1));
        LIST_PUSH(held, sample_seconds(timeline, i) < QUIET_SECONDS && other > own ? other : own);
    }
    const double low = samples_quantile(timeline, &held, share, INFINITY);
    free(held.items);
    return samples_quantile(timeline, column, 0.5, low * SLOW_RATIO);
}

double stretches_quiet_ns(const struct timeline *timeline, const struct track *track)
{
    const double measured = quiet_level(timeline, &track->wait_ns);
    const double quiet_wait = measured < WAIT_RESOLUTION_NS ? WAIT_RESOLUTION_NS : measured;
    if (!track->probe)
        return quiet_wait;
    // A fault that holds up the others' requests empties the queue, and can make the probe quicker.
    struct number_list undisturbed = {0};
    for (size_t i = 0; i < track->typical_ns.count; i++)
        LIST_PUSH(undisturbed, column_at(&track->wait_ns, i) >= TAIL_RATIO * quiet_wait
                                   ? NAN
                                   : track->typical_ns.items[i]);
    const double quiet = quiet_level(timeline, &undisturbed);
    free(undisturbed.items);
    return track->probe == PROBE_WAKE_UP && quiet > MIN_LATENESS_NS ? MIN_LATENESS_NS : quiet;
}

void trouble_free(struct trouble *trouble)
{
    free(trouble->bad.items);
    free(trouble->calm.items);
}

// The usable samples before the trouble, or else those after it.
static void find_calm(const struct timeline *timeline, const bool *usable, struct trouble *trouble)
{
    size_t first = trouble->during.first;
    double seconds = 0;
    while (first > 0 && seconds < CALM_SECONDS)
        seconds += usable[--first] ? sample_seconds(timeline, first) : 0;
    const size_t end = seconds >= MIN_SECONDS ? trouble->during.first : timeline->end_seconds.count;
    for (size_t i = first; i < end && (i < trouble->during.first || seconds < CALM_SECONDS); i++) {
        if (!usable[i])
            continue;
        samples_add(&trouble->calm, i);
        seconds += i < trouble->during.first ? 0 : sample_seconds(timeline, i);
    }
}

// A sample at the edge of a trouble is partly disturbed, and is used only if there is no other.
static void fill_sets(const struct timeline *timeline, const enum mark *marks,
                      const struct trouble_list *found)
{
    const size_t count = timeline->end_seconds.count;
    bool *usable = alloc_zeroed(count + 1, sizeof *usable);
    for (size_t margin = 2; margin-- > 0;) {
        for (size_t i = 0; i < count; i++)
            usable[i] = marks[i] <= (margin ? MARK_CALM : MARK_DOUBTFUL);
        FOR_EACH (trouble, *found)
            for (size_t i = trouble.during.first - MIN(margin, trouble.during.first);
                 i < trouble.during.end + margin; i++)
                usable[i] = false;
        for (size_t i = 0; i < found->count; i++)
            if (found->items[i].calm.count == 0)
                find_calm(timeline, usable, &found->items[i]);
    }
    free(usable);
    for (size_t i = 0; i < found->count; i++)
        for (size_t at = found->items[i].during.first; at < found->items[i].during.end; at++)
            if (marks[at] >= MARK_BAD)
                samples_add(&found->items[i].bad, at);
}

void trouble_narrow_calm(struct trouble *trouble, const bool *disturbed, bool strictly)
{
    struct sample_set narrowed = {0};
    size_t kept = 0;
    FOR_EACH (stretch, trouble->calm) {
        for (size_t i = stretch.first; i < stretch.end; i++) {
            if (!disturbed[i]) {
                samples_add(&narrowed, i);
                kept++;
            }
        }
    }
    const bool taken = strictly || kept > 1;
    free(taken ? trouble->calm.items : narrowed.items);
    if (taken)
        trouble->calm = narrowed;
}

struct trouble trouble_part(const struct trouble *trouble, struct stretch part)
{
    struct trouble copy = {part, trouble->symptom, trouble->quiet};
    FOR_EACH (stretch, trouble->calm)
        LIST_PUSH(copy.calm, stretch);
    FOR_EACH (stretch, trouble->bad)
        if (stretch.first < part.end && stretch.end > part.first)
            LIST_PUSH(copy.bad, {MAX(stretch.first, part.first), MIN(stretch.end, part.end)});
    // A lull beside a cut belongs to neither side.
    if (copy.bad.count > 0 && part.first > trouble->during.first)
        copy.during.first = copy.bad.items[0].first;
    if (copy.bad.count > 0 && part.end < trouble->during.end)
        copy.during.end = copy.bad.items[copy.bad.count - 1].end;
    return copy;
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
        bool decisive = false;
        for (end = first; end < count && marks[end] != MARK_CALM; end++) {
            if (marks[end] >= MARK_BAD)
                bad_seconds += sample_seconds(timeline, end);
            decisive |= marks[end] == MARK_DECISIVE;
        }
        if (!(bad_seconds >= MIN_SECONDS) && !decisive)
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
    fill_sets(timeline, marks, &found);
    return found;
}

const struct number_list *symptom_column(const struct track *track, enum symptom symptom)
{
    switch (symptom) {
    case SYMPTOM_VICTIM_LATENCY:
        return &track->victim_wait_ns;
    case SYMPTOM_FLUSH_LATENCY:
        return &track->flush_ns;
    case SYMPTOM_DEVICE_LATENCY:
        return &track->wait_ns;
    case SYMPTOM_VICTIM_PACE:
        return &track->victim_bytes_per_second;
    default:
        return &track->typical_ns;
    }
}

// One symptom of one track.
struct scan {
    const struct timeline *timeline;
    const struct track *track;
    const struct number_list *column;
    double quiet;
};

static enum mark mark_latency(const struct scan *scan, size_t sample, double ratio, double min_ns)
{
    const double latency = column_at(scan->column, sample);
    const double quiet = scan->quiet;
    if (latency >= ratio * quiet && latency >= quiet + min_ns)
        return MARK_BAD;
    return latency >= CONTINUING_SHARE * ratio * quiet && latency >= quiet + min_ns / 2
               ? MARK_DOUBTFUL
               : MARK_CALM;
}

static enum mark mark_median(const struct scan *scan, size_t sample)
{
    const bool wake_ups = scan->track->probe == PROBE_WAKE_UP;
    const enum mark mark =
        mark_latency(scan, sample, SLOW_RATIO, wake_ups ? MIN_LATENESS_NS : MIN_DELAY_NS);
    // Late wake-ups come by chance, so a few prompt ones do not end an episode on full CPUs.
    const bool full = wake_ups && column_at(&scan->timeline->cpu_busy_share, sample) >= FULL_SHARE;
    return full ? MAX(mark, MARK_DOUBTFUL) : mark;
}

static enum mark mark_tail(const struct scan *scan, size_t sample)
{
    const double worst = column_at(&scan->track->worst_ns, sample);
    const double seconds = sample_seconds(scan->timeline, sample);
    // In a long merged sample, one slow request says nothing about the rest.
    if (known(scan->quiet) &&
        worst >= fmax(fmax(STALL_NS, STALL_RATIO * scan->quiet), seconds * 1e9 / 4))
        return MARK_DECISIVE;
    const bool frequent = seconds <= TAIL_GAP_SECONDS ||
                          column_at(&scan->track->late_per_second, sample) >= 1 / TAIL_GAP_SECONDS;
    const bool late = worst >= TAIL_RATIO * scan->quiet && worst >= scan->quiet + LATE_NS;
    return late && frequent && scan->track->probe != PROBE_WAKE_UP ? MARK_BAD : MARK_CALM;
}

static enum mark mark_victim_latency(const struct scan *scan, size_t sample)
{
    return mark_latency(scan, sample, MIXED_SLOW_RATIO, MIXED_MIN_DELAY_NS);
}

// Flushes matter to a victim that writes, and to whoever watches the device itself.
static enum mark mark_flush_latency(const struct scan *scan, size_t sample)
{
    if (scan->track->probe && !(column_at(&scan->track->victim_flushes_per_second, sample) > 0))
        return MARK_CALM;
    return mark_latency(scan, sample, MIXED_SLOW_RATIO, MIXED_MIN_DELAY_NS);
}

static enum mark mark_device_latency(const struct scan *scan, size_t sample)
{
    const struct track *track = scan->track;
    if (track->probe || !known(scan->quiet))
        return MARK_CALM;
    if (column_at(&track->queue, sample) > 0 && column_at(&track->ops_per_second, sample) == 0)
        return MARK_BAD;
    return mark_latency(scan, sample, SLOW_RATIO, MIXED_MIN_DELAY_NS);
}

// A victim that does less is slowed only if it is found waiting; otherwise it has less to do.
static enum mark mark_victim_pace(const struct scan *scan, size_t sample)
{
    const double pace = column_at(scan->column, sample);
    if (!(scan->quiet > 0 && pace * SLOW_RATIO <= scan->quiet) ||
        !(column_at(&scan->timeline->victim_blocked_share, sample) >= 0.5))
        return MARK_CALM;
    return pace * MIXED_SLOW_RATIO <= scan->quiet ? MARK_BAD : MARK_DOUBTFUL;
}

static enum mark (*const markers[SYMPTOMS])(const struct scan *scan, size_t sample) = {
    [SYMPTOM_MEDIAN] = mark_median,
    [SYMPTOM_TAIL] = mark_tail,
    [SYMPTOM_VICTIM_LATENCY] = mark_victim_latency,
    [SYMPTOM_FLUSH_LATENCY] = mark_flush_latency,
    [SYMPTOM_DEVICE_LATENCY] = mark_device_latency,
    [SYMPTOM_VICTIM_PACE] = mark_victim_pace,
};

static double usual_level(const struct timeline *timeline, const struct track *track,
                          enum symptom symptom)
{
    const struct number_list *column = symptom_column(track, symptom);
    if (symptom == SYMPTOM_VICTIM_PACE)
        return samples_quantile(timeline, column, TYPICAL_PACE_QUANTILE, INFINITY);
    return symptom <= SYMPTOM_TAIL || symptom == SYMPTOM_DEVICE_LATENCY
               ? track->quiet_ns
               : quiet_level(timeline, column);
}

// Late requests that come close together become one stretch, and stray ones none.
static void cluster_tails(const struct timeline *timeline, const struct track *track,
                          enum mark *marks)
{
    struct sample_set runs = {0};
    for (size_t i = 0; i < timeline->end_seconds.count; i++)
        if (marks[i] >= MARK_BAD)
            samples_add(&runs, i);
    for (size_t first = 0, last = 0; first < runs.count; first = ++last) {
        double late = 0;
        for (;; last++) {
            const struct stretch *run = &runs.items[last];
            late += timeline_seconds(timeline, *run) *
                    fmax(1 / timeline->interval_seconds,
                         timeline_mean(timeline, &track->late_per_second, *run));
            if (last + 1 == runs.count ||
                timeline_seconds(timeline, (struct stretch){run->end, run[1].first}) >
                    TAIL_GAP_SECONDS ||
                fmin(timeline_seconds(timeline, *run), timeline_seconds(timeline, run[1])) >=
                    SOLID_SECONDS)
                break;
        }
        for (size_t i = runs.items[first].first; i < runs.items[last].end; i++) {
            if (round(late) >= TAIL_COUNT)
                marks[i] = marks[i] == MARK_CALM ? MARK_DOUBTFUL : MARK_DECISIVE;
            else if (marks[i] == MARK_BAD)
                marks[i] = MARK_CALM;
        }
    }
    free(runs.items);
}

// The first symptom that showed for most of the trouble, or else the one that showed longest.
static enum symptom leading_symptom(const struct timeline *timeline, enum mark *const *marks,
                                    struct stretch during)
{
    enum symptom leading = SYMPTOM_MEDIAN;
    double longest = 0;
    for (enum symptom symptom = SYMPTOM_MEDIAN; symptom < SYMPTOMS; symptom++) {
        double seconds = 0;
        for (size_t i = during.first; i < during.end; i++)
            if (marks[symptom][i] >= (symptom == SYMPTOM_TAIL ? MARK_DOUBTFUL : MARK_BAD))
                seconds += sample_seconds(timeline, i);
        if (seconds > timeline_seconds(timeline, during) / 2)
            return symptom;
        leading = seconds > longest ? symptom : leading;
        longest = fmax(longest, seconds);
    }
    return leading;
}

struct trouble_list stretches_slow(const struct timeline *timeline, const struct track *track)
{
    const size_t count = timeline->end_seconds.count;
    enum mark *marks[SYMPTOMS];
    double quiet[SYMPTOMS];
    enum mark *any = alloc_zeroed(count + 1, sizeof *any);
    for (enum symptom symptom = SYMPTOM_MEDIAN; symptom < SYMPTOMS; symptom++) {
        const struct scan scan = {timeline, track, symptom_column(track, symptom),
                                  quiet[symptom] = usual_level(timeline, track, symptom)};
        marks[symptom] = alloc_zeroed(count + 1, sizeof *any);
        // A commit probe shares its disk with a read probe, which speaks for the rest.
        for (size_t i = 0; i < count && (symptom <= SYMPTOM_TAIL || track_is_disk(track)); i++)
            marks[symptom][i] = markers[symptom](&scan, i);
        if (symptom == SYMPTOM_TAIL)
            cluster_tails(timeline, track, marks[symptom]);
        for (size_t i = 0; i < count; i++)
            any[i] = MAX(any[i], marks[symptom][i]);
    }
    const struct trouble_list found = gather(timeline, any);
    for (size_t i = 0; i < found.count; i++) {
        found.items[i].symptom = leading_symptom(timeline, marks, found.items[i].during);
        found.items[i].quiet = quiet[found.items[i].symptom];
    }
    for (enum symptom symptom = SYMPTOM_MEDIAN; symptom < SYMPTOMS; symptom++)
        free(marks[symptom]);
    free(any);
    return found;
}

struct trouble_list stretches_above(const struct timeline *timeline,
                                    const struct number_list *column, double level)
{
    enum mark *marks = alloc_zeroed(timeline->end_seconds.count + 1, sizeof *marks);
    for (size_t i = 0; i < timeline->end_seconds.count; i++) {
        if (column_at(column, i) >= level)
            marks[i] = MARK_BAD;
        else if (column_at(column, i) >= CONTINUING_SHARE * level)
            marks[i] = MARK_DOUBTFUL;
    }
    const struct trouble_list found = gather(timeline, marks);
    free(marks);
    return found;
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
