#include "diagnose/contention/contention.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/blame.h"

// What a hog evicts matters from about fifty pages a second.
#define REREADING_BYTES_PER_SECOND 200e3
// Well above any that ioceil writes; the rules would take long over much more.
#define MAX_REPLAYED_SAMPLES (10 * TIMELINE_CAPACITY)

// A trouble, and what showed it.
struct lead {
    struct trouble trouble;
    const struct track *track;
    const struct throttle_track *throttle;
    bool (*rule)(const struct blame *blame);
};

struct inquiry {
    struct timeline *timeline;
    LIST(struct lead) leads;
    struct verdict_list episodes;
};

// How much less the victim got done, over all the disks.
static double victim_slowdown(const struct timeline *timeline, const struct trouble *trouble)
{
    double calm = 0;
    double during = 0;
    FOR_EACH (track, timeline->tracks) {
        if (!track_is_disk(track))
            continue;
        const struct number_list *rates = &track->victim_bytes_per_second;
        calm += trouble->calm.count > 0 ? samples_mean(timeline, rates, &trouble->calm)
                                        : track->baseline.victim_bytes_per_second;
        during += timeline_mean(timeline, rates, trouble->during);
    }
    return during > 0 && calm > during ? calm / during : NAN;
}

static void describe_latency(const struct timeline *timeline, const struct track *track,
                             const struct trouble *trouble, struct episode *episode)
{
    episode->symptom = trouble->symptom;
    if (trouble->symptom == SYMPTOM_VICTIM_PACE)
        return;
    episode->quiet_ns = trouble->quiet;
    episode->typical_ns =
        timeline_mean(timeline, symptom_column(track, trouble->symptom), trouble->during);
    if (trouble->symptom <= SYMPTOM_TAIL) {
        episode->probe = track->probe;
        episode->worst_ns = timeline_max(&track->worst_ns, trouble->during);
    }
    // A tail leaves the median where it was, so only a victim can tell how much it cost.
    if (trouble->symptom != SYMPTOM_TAIL)
        episode->slowdown = episode->typical_ns / episode->quiet_ns;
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
    episode->slowdown = victim_slowdown(timeline, &trouble);
    if (trouble.symptom)
        describe_latency(timeline, track, &trouble, episode);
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

static bool same_culprit(const struct verdict *a, const struct verdict *b)
{
    if (a->cause != b->cause || !text_equal(a->episode->rule, b->episode->rule))
        return false;
    if (a->suspects.count == 0 || b->suspects.count == 0)
        return a->suspects.count == b->suspects.count;
    const struct suspect *first = a->suspects.items[0];
    const struct suspect *second = b->suspects.items[0];
    return first->command ? text_equal(first->command, second->command)
                          : text_equal(first->cgroup, second->cgroup);
}

// One hog or rule shows in several probes and on each layer of a stack, and is still one episode.
static bool repeats(const struct verdict *earlier, const struct verdict *later)
{
    const bool machine_wide = later->cause == CAUSE_CPU || later->cause == CAUSE_THROTTLE ||
                              later->cause == CAUSE_MEMORY ||
                              later->episode->probe == PROBE_WAKE_UP;
    const bool same_load = later->episode->symptom == SYMPTOM_DEVICE_LATENCY &&
                           later->suspects.count > 0 && same_culprit(earlier, later);
    return earlier->cause == later->cause &&
           text_equal(earlier->episode->rule, later->episode->rule) &&
           (machine_wide || same_load || text_equal(earlier->subject, later->subject)) &&
           overlap_seconds(earlier->episode, later->episode) >= later->episode->seconds / 2;
}

static void close_case(struct inquiry *inquiry, struct verdict *verdict)
{
    bool decided = verdict->cause != CAUSE_ABSENT;
    FOR_EACH (earlier, inquiry->episodes) {
        if (!decided || !repeats(earlier, verdict))
            continue;
        if (!known(earlier->episode->slowdown))
            earlier->episode->slowdown = verdict->episode->slowdown;
        decided = false;
    }
    if (decided)
        LIST_PUSH(inquiry->episodes, verdict);
    else
        schema_free(&verdict_schema, verdict);
}

// Time lost to a quota also counts as time on the run queue.
static bool blame_victim_wait(const struct blame *blame)
{
    return blame_any_throttle(blame) || blame_starved_victim(blame);
}

static void add_leads(struct inquiry *inquiry, struct trouble_list troubles, struct lead lead)
{
    FOR_EACH (trouble, troubles) {
        lead.trouble = trouble;
        LIST_PUSH(inquiry->leads, lead);
    }
    free(troubles.items);
}

static const struct track *track_bound_by(const struct timeline *timeline, const char *device)
{
    FOR_EACH (track, timeline->tracks)
        if (track_is_disk(track) && (!device || text_list_has(&track->queues, device)))
            return track;
    return NULL;
}

static void find_slow_stretches(struct inquiry *inquiry, const struct track *track)
{
    const struct timeline *timeline = inquiry->timeline;
    struct trouble_list troubles = stretches_slow(timeline, track);
    struct lead lead = {.track = track, .rule = blame_slow_track};
    if (troubles.count == 0 && track_is_disk(track) && !known(track->baseline.typical_ns)) {
        lead.rule = blame_crowding;
        LIST_PUSH(troubles, {timeline_whole(timeline)});
        LIST_PUSH(troubles.items[0].bad, timeline_whole(timeline));
    }
    add_leads(inquiry, troubles, lead);
}

static void find_leads(struct inquiry *inquiry)
{
    const struct timeline *timeline = inquiry->timeline;
    FOR_EACH (throttle, timeline->throttles) {
        const char *device = throttle->limit.device;
        add_leads(inquiry,
                  stretches_above(timeline, &throttle->share, throttle_binding_share(throttle)),
                  (struct lead){.track = device ? track_bound_by(timeline, device) : NULL,
                                .throttle = throttle});
    }
    add_leads(inquiry,
              stretches_above(timeline, &timeline->victim_reread_bytes_per_second,
                              REREADING_BYTES_PER_SECOND),
              (struct lead){.track = track_bound_by(timeline, NULL), .rule = blame_eviction});
    add_leads(inquiry, stretches_above(timeline, &timeline->victim_wait_share, STARVED_SHARE),
              (struct lead){.rule = blame_victim_wait});
    add_leads(inquiry, stretches_above(timeline, &timeline->steal_share, STOLEN_SHARE),
              (struct lead){.rule = blame_steal});
    // A victim's own threads say better than the probe's whether it waited for a CPU.
    FOR_EACH (track, timeline->tracks)
        if (track->probe != PROBE_WAKE_UP || !timeline_has_victim(timeline))
            find_slow_stretches(inquiry, track);
}

// "When quiet" must not take in an episode of another kind, unless that lasts throughout or a
// disk would be left with nothing to compare.
static void narrow_calm(const struct inquiry *inquiry)
{
    bool *disturbed = alloc_zeroed(inquiry->timeline->end_seconds.count + 1, sizeof *disturbed);
    FOR_EACH (lead, inquiry->leads)
        if (lead.trouble.calm.count > 0)
            for (size_t i = lead.trouble.during.first; i < lead.trouble.during.end; i++)
                disturbed[i] = true;
    for (size_t i = 0; i < inquiry->leads.count; i++)
        trouble_narrow_calm(&inquiry->leads.items[i].trouble, disturbed,
                            !inquiry->leads.items[i].track);
    free(disturbed);
}

// Its cause is absent if the rules found no episode.
static struct verdict *judge(const struct timeline *timeline, const struct lead *lead,
                             struct stretch part)
{
    struct blame blame = open_case(timeline, lead->track, trouble_part(&lead->trouble, part));
    if (lead->throttle)
        blame_throttle(&blame, lead->throttle);
    else
        lead->rule(&blame);
    trouble_free(&blame.trouble);
    return blame.verdict;
}

// One culprit can take over from another without a pause. The parts are judged apart, and those
// that agree are judged again as one.
static void follow_lead(struct inquiry *inquiry, const struct lead *lead)
{
    const struct timeline *timeline = inquiry->timeline;
    struct stretch joined = lead->trouble.during;
    const size_t end = joined.end;
    const bool divisible =
        lead->trouble.symptom && lead->trouble.symptom != SYMPTOM_TAIL && lead->track->device;
    if (divisible)
        joined.end = suspects_next_change(timeline, lead->track->device, joined);
    struct verdict *verdict = judge(timeline, lead, joined);
    while (joined.end < end) {
        const struct stretch part = {
            joined.end,
            suspects_next_change(timeline, lead->track->device, (struct stretch){joined.end, end})};
        struct verdict *next = judge(timeline, lead, part);
        // Finding the owner of a load can take a few samples.
        if (same_culprit(verdict, next) ||
            (verdict->cause == next->cause &&
             MIN(verdict->suspects.count, next->suspects.count) == 0)) {
            schema_free(&verdict_schema, verdict);
            schema_free(&verdict_schema, next);
            joined.end = part.end;
            verdict = judge(timeline, lead, joined);
        } else {
            close_case(inquiry, verdict);
            verdict = next;
            joined = part;
        }
    }
    close_case(inquiry, verdict);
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
        if (same_culprit(other, verdict) && text_equal(other->subject, verdict->subject) &&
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
    find_leads(inquiry);
    narrow_calm(inquiry);
    FOR_EACH (lead, inquiry->leads) {
        follow_lead(inquiry, &lead);
        trouble_free(&lead.trouble);
    }
    free(inquiry->leads.items);
    if (inquiry->episodes.count > 0)
        qsort(inquiry->episodes.items, inquiry->episodes.count, sizeof(struct verdict *), by_start);
    FOR_EACH (verdict, inquiry->episodes)
        find_period(inquiry, verdict);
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

static void note_provider_limits(const struct timeline *timeline, struct result *result)
{
    FOR_EACH (track, timeline->tracks) {
        const double share =
            timeline_mean(timeline, &track->over_limit_share, timeline_whole(timeline));
        if (track->provider_limit && track->probe != PROBE_COMMIT && share > 0)
            result_note(result, SEVERITY_WARNING, "provider-limit", track->target,
                        "Pay for a higher limit, or spread the work over more time.",
                        "The provider's own counters say that %s was exceeded for %s of the time.",
                        track->provider_limit, format_percent(share).text);
    }
}

void contention_diagnose(struct timeline *timeline, struct result *result)
{
    struct inquiry inquiry = {.timeline = timeline};
    find_episodes(&inquiry);
    LIST_PUSH(result->verdicts, headline_of(timeline, &inquiry.episodes));
    FOR_EACH (verdict, inquiry.episodes)
        LIST_PUSH(result->verdicts, verdict);
    free(inquiry.episodes.items);
    note_blind_spots(timeline, result);
    note_provider_limits(timeline, result);
}

static bool is_sound(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->end_seconds.count; i++)
        if (!(sample_seconds(timeline, i) > 0))
            return false;
    return timeline->end_seconds.count <= MAX_REPLAYED_SAMPLES;
}

int contention_replay(struct result *saved, const char *name, const struct baseline *baseline,
                      struct result *result, struct error *error)
{
    if (saved->timelines.count == 0)
        return REFUSE(error,
                      "cannot replay %s: it holds no timeline. Record one with `ioceil contention "
                      "DIR -o FILE`.",
                      name);
    FOR_EACH (timeline, saved->timelines) {
        if (!is_sound(timeline))
            return REFUSE(error,
                          "cannot replay %s: its timeline's end_seconds must rise, over at most %d "
                          "samples. Use a file as ioceil saved it.",
                          name, MAX_REPLAYED_SAMPLES);
        if (contention_use_baseline(timeline, baseline, result, error) < 0)
            return -1;
    }
    struct result *kept = schema_new(&result_schema);
    kept->complete = true;
    FOR_EACH (timeline, saved->timelines) {
        contention_diagnose(timeline, kept);
        LIST_PUSH(kept->timelines, timeline);
    }
    FOR_EACH (measurement, saved->measurements)
        LIST_PUSH(kept->measurements, measurement);
    FOR_EACH (machine, saved->machines)
        LIST_PUSH(kept->machines, machine);
    saved->timelines.count = saved->measurements.count = saved->machines.count = 0;
    result_absorb(result, kept);
    return 0;
}
