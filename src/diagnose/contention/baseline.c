#include "diagnose/contention/contention.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/contention/stretches.h"

// 2 for the same target, 1 for the same device, and 0 for another.
static int likeness(const struct track *track, const char *target, const char *device)
{
    if (text_equal(track->target, target))
        return 2;
    return device && text_equal(track->device, device);
}

// The longest stretch between the episodes that the baseline may itself have had.
static struct stretch calmest(const struct timeline *timeline, const struct track *track)
{
    struct trouble_list slow = stretches_slow(timeline, track);
    struct stretch best = {0, 0};
    for (size_t i = 0; i <= slow.count; i++) {
        const struct stretch between = {i > 0 ? slow.items[i - 1].during.end : 0,
                                        i < slow.count ? slow.items[i].during.first
                                                       : timeline->end_seconds.count};
        if (timeline_seconds(timeline, between) > timeline_seconds(timeline, best))
            best = between;
    }
    FOR_EACH (trouble, slow)
        trouble_free(&trouble);
    free(slow.items);
    return best;
}

static bool from_timelines(struct track *track, const struct result *baseline, int min_likeness)
{
    size_t candidates = 0;
    struct track_level level = track->baseline;
    FOR_EACH (timeline, baseline->timelines) {
        FOR_EACH (old, timeline->tracks) {
            if (old->probe != track->probe ||
                likeness(track, old->target, old->device) < min_likeness)
                continue;
            struct track judged = *old;
            judged.quiet_ns = stretches_quiet_ns(timeline, old);
            struct stretch calm = calmest(timeline, &judged);
            level = samples_level(timeline, old, &(struct sample_set){&calm, 1});
            level.typical_ns = judged.quiet_ns;
            candidates++;
        }
    }
    // Among several other disks, none is the obvious one to compare with.
    if (!(level.typical_ns > 0) || (min_likeness == 0 && candidates > 1))
        return false;
    track->baseline = level;
    return true;
}

static bool resembles_probe(const struct measurement *measurement, enum probe_kind probe)
{
    const enum test test = test_of(measurement);
    if (!measurement_is_sound(measurement) || measurement->scope != SCOPE_TOTAL ||
        measurement->depth > 1 || measurement->workers > 1 || measurement->clients > 1 ||
        measurement->block_bytes > 16 * KIB)
        return false;
    if (probe == PROBE_READ)
        return test == TEST_RAND_READ ||
               (test == TEST_LATENCY && measurement->direction != DIRECTION_WRITE);
    return (probe == PROBE_COMMIT && test == TEST_COMMIT) ||
           (probe == PROBE_ROUND_TRIP && test == TEST_RR);
}

static bool from_measurements(struct track *track, const struct result *baseline, int min_likeness)
{
    size_t candidates = 0;
    double typical_ns = NAN;
    FOR_EACH (measurement, baseline->measurements) {
        const char *target = measurement->peer ? measurement->peer : measurement->target;
        const struct latency *latency = &measurement->latency_ns;
        if (resembles_probe(measurement, track->probe) &&
            likeness(track, target, NULL) >= min_likeness) {
            typical_ns = known(latency->p50) ? latency->p50 : latency->mean;
            candidates++;
        }
    }
    if (!(typical_ns > 0) || (min_likeness == 0 && candidates > 1))
        return false;
    track->baseline.typical_ns = typical_ns;
    return true;
}

// With `any_target`, the only one of its kind will do, whatever its name.
static bool take_level(struct track *track, const struct result *baseline, bool any_target)
{
    for (int least = 2; least >= (any_target ? 0 : 1); least--)
        if (from_timelines(track, baseline, least) || from_measurements(track, baseline, least))
            return true;
    return false;
}

int contention_use_baseline(struct timeline *timeline, const struct baseline *baseline,
                            struct result *result, struct error *error)
{
    if (!baseline->result)
        return 0;
    size_t matched = 0;
    FOR_EACH (track, timeline->tracks) {
        size_t alike = 0;
        FOR_EACH (other, timeline->tracks)
            alike += other->probe == track->probe;
        schema_init(&track_level_schema, &track->baseline);
        const bool found = take_level(track, baseline->result, alike == 1);
        if (track->probe == PROBE_WAKE_UP || !track->target)
            continue;
        matched += found;
        if (!found)
            result_note(
                result, SEVERITY_INFO, "no-baseline", track->target, NULL,
                "%s has no %s latency for %s, so that is judged against its own quiet level.",
                baseline->name, probe_kind_names[track->probe], track->target);
    }
    if (matched == 0)
        return REFUSE(error,
                      "cannot use %s as a baseline: it has no latency for these targets with one "
                      "small request in flight. Make one at a quiet time with `ioceil contention "
                      "DIR --time 1m -o FILE`.",
                      baseline->name);
    return 0;
}
