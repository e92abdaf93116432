#include "diagnose/contention/contention.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame.h"
#include "diagnose/thresholds.h"

// The question is about I/O, so steal or late wake-ups alone count for less than a slow request.
#define UNFELT_WEIGHT 0.25
#define FELT_SLOWDOWN 1.25
// What was inferred must outweigh what was seen directly by this factor.
#define OUTWEIGHING_FACTOR 1.2
// An episode is at least this slow, or it would not have been found.
#define MIN_SLOWDOWN 2.0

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

// Returns the time that the episode adds.
static double cover_extend(struct cover *cover, const struct episode *episode)
{
    const double end = fmax(episode->start_seconds + episode->seconds, cover->until);
    const double added = end - fmax(episode->start_seconds, cover->until);
    cover->seconds += added;
    cover->until = end;
    return added;
}

// Each doubling of the latency counts as much again.
static double severity_of(const struct timeline *timeline, const struct verdict *verdict)
{
    return is_felt(timeline, verdict) ? log2(fmax(verdict->episode->slowdown, MIN_SLOWDOWN))
                                      : UNFELT_WEIGHT;
}

struct cause_count {
    size_t count;
    double seconds, weight;
    const struct verdict *worst;
};

static struct cause_count count_cause(const struct timeline *timeline,
                                      const struct verdict_list *episodes, enum cause cause)
{
    struct cause_count counters = {0};
    struct cover all = {0};
    struct cover felt = {0};
    double heaviest = 0;
    FOR_EACH (verdict, *episodes) {
        if (verdict->cause != cause)
            continue;
        const double severity = severity_of(timeline, verdict);
        const double weight = verdict->episode->seconds * severity;
        const double added = cover_extend(&all, verdict->episode);
        counters.weight +=
            severity * (is_felt(timeline, verdict) ? cover_extend(&felt, verdict->episode) : added);
        counters.count++;
        if (!counters.worst || weight > heaviest) {
            counters.worst = verdict;
            heaviest = weight;
        }
    }
    counters.seconds = all.seconds;
    return counters;
}

// The cause that did most harm.
static struct cause_count main_cause(const struct timeline *timeline,
                                     const struct verdict_list *episodes)
{
    static const enum cause order[] = {CAUSE_THROTTLE,      CAUSE_MEMORY,  CAUSE_CPU,
                                       CAUSE_LOCAL_PROCESS, CAUSE_OUTSIDE, CAUSE_UNKNOWN};
    struct cause_count best = {0};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct cause_count counters = count_cause(timeline, episodes, order[i]);
        if (counters.weight > OUTWEIGHING_FACTOR * best.weight)
            best = counters;
    }
    return best.worst ? best : count_cause(timeline, episodes, CAUSE_NONE);
}

// The sharpest episode may be brief, or have another cause, and must still not be missed.
static void mention_sharpest(const struct timeline *timeline, const struct verdict_list *episodes,
                             const struct verdict *lead, struct verdict *overall)
{
    const struct verdict *sharpest = NULL;
    double most = OUTWEIGHING_FACTOR * fmax(lead->episode->slowdown, MIN_SLOWDOWN);
    FOR_EACH (verdict, *episodes) {
        if (verdict->episode->slowdown > most && verdict->cause != CAUSE_NONE &&
            is_felt(timeline, verdict)) {
            sharpest = verdict;
            most = verdict->episode->slowdown;
        }
    }
    if (sharpest)
        text_append(&overall->summary, " The sharpest episode, %s times slower for %s, was %s: %s",
                    format_number(most).text, format_seconds(sharpest->episode->seconds).text,
                    cause_names[sharpest->cause], sharpest->summary);
}

static struct verdict *sum_up(const struct timeline *timeline, const struct verdict_list *episodes,
                              struct cause_count counters)
{
    const struct episode *worst = counters.worst->episode;
    struct verdict *overall = schema_copy(&verdict_schema, counters.worst);
    schema_free(&episode_schema, overall->episode);
    overall->episode = NULL;
    const struct label total = format_seconds(timeline_seconds(timeline, timeline_whole(timeline)));
    if (counters.count > 1)
        text_append(&overall->summary, " %zu episodes with this cause took %s of %s.",
                    counters.count, format_seconds(counters.seconds).text, total.text);
    else if (!worst->from_start || !worst->to_end)
        text_append(&overall->summary, " It lasted %s of %s.",
                    format_seconds(counters.seconds).text, total.text);
    else if (!known(worst->quiet_ns) && overall->cause != CAUSE_LOCAL_PROCESS)
        text_append(&overall->summary, " That held from start to end.");
    if (known(worst->period_seconds))
        text_append(&overall->summary, " %s every %s.",
                    overall->suspects.count > 0 ? "Its episodes recur" : "They recur",
                    format_seconds(worst->period_seconds).text);
    mention_sharpest(timeline, episodes, counters.worst, overall);
    return overall;
}

static void describe_steady(const struct timeline *timeline, const struct track *track,
                            struct verdict *overall)
{
    struct stretch whole = timeline_whole(timeline);
    const double typical =
        timeline_mean(timeline, track->probe ? &track->typical_ns : &track->wait_ns, whole);
    if (!known(typical))
        return;
    char *name = blame_probe_name(track);
    char *line = track->probe ? text_format("The probe's %s", name)
                              : text_format("Requests to %s", track->device ? track->device : "?");
    text_append(&line, " took %s on average", format_ns(typical).text);
    if (known(track->baseline.typical_ns))
        text_append(&line, ", and the baseline's quiet level is %s",
                    format_ns(track->quiet_ns).text);
    if (track_is_disk(track) && track->device) {
        const struct trouble all = {whole, .bad = {&whole, 1}};
        struct usage_survey users = suspects_survey(timeline, track, track->device, &all);
        struct verdict *named = schema_new(&verdict_schema);
        const double share = suspects_add(&users, false, named);
        char *names = suspects_names(named);
        if (share >= MAJORITY_SHARE)
            text_append(&line, ", while %s did %s of the I/O there", names,
                        format_percent(share).text);
        free(names);
        schema_free(&verdict_schema, named);
        suspects_survey_free(&users);
    }
    text_append(&line, ".");
    LIST_PUSH(overall->evidence, line);
    free(name);
}

static struct verdict *sum_up_calm(const struct timeline *timeline)
{
    struct verdict *overall = schema_new(&verdict_schema);
    const double seconds = timeline_seconds(timeline, timeline_whole(timeline));
    overall->host = text_copy(timeline->host);
    bool compared = true;
    bool probed = false;
    FOR_EACH (track, timeline->tracks) {
        describe_steady(timeline, track, overall);
        if (track->probe == PROBE_WAKE_UP)
            continue;
        if (!overall->subject && (track->probe || timeline->tracks.count == 1))
            overall->subject = text_copy(track->target);
        compared &= known(track->baseline.typical_ns);
        probed |= (track->probe ? track->typical_ns.count : track->queue.count) >= 2;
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
                 "Nothing slowed in %s. Without a baseline, a disk that is slow from start to end "
                 "is not evidence of a neighbour.",
                 format_seconds(seconds).text);
        text_list_add(&overall->advice, "Record for longer, or save a run at a good time with "
                                        "-o FILE and pass it as --baseline FILE.");
    }
    return overall;
}

struct verdict *headline_of(const struct timeline *timeline, const struct verdict_list *episodes)
{
    const struct cause_count counters = main_cause(timeline, episodes);
    return counters.worst ? sum_up(timeline, episodes, counters) : sum_up_calm(timeline);
}
