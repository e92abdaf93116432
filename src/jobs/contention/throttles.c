#include "jobs/contention/throttles.h"

#define MAX_TRACKS 16

static bool concerns_us(const struct timeline *timeline, const struct cgroup_limit *limit)
{
    FOR_EACH (track, timeline->tracks)
        if (limit->device && text_list_has(&track->queues, limit->device))
            return true;
    return limit->kind == LIMIT_CPU;
}

// Where limits are retuned all day, a lapsed one gives up its place: the one that bound least.
static struct throttle_track *make_room(struct timeline *timeline)
{
    if (timeline->throttles.count < MAX_TRACKS)
        return schema_append(&throttle_track_schema, &timeline->throttles);
    struct throttle_track *weakest = NULL;
    double least = INFINITY;
    FOR_EACH (track, timeline->throttles) {
        const struct number_list *share = &track->share;
        const double peak = fmax(timeline_max(share, (struct stretch){0, share->count}), 0);
        if (share->count + 1 < timeline->end_seconds.count && peak < least) {
            least = peak;
            weakest = track;
        }
    }
    if (weakest)
        schema_clear(&throttle_track_schema, weakest);
    return weakest;
}

static struct throttle_track *track_of(struct timeline *timeline, const struct cgroup_limit *limit)
{
    FOR_EACH (track, timeline->throttles)
        if (limit_equal(&track->limit, limit))
            return track;
    struct throttle_track *track = make_room(timeline);
    if (track) {
        struct cgroup_limit *copy = schema_copy(&cgroup_limit_schema, limit);
        track->limit = *copy;
        free(copy);
    }
    return track;
}

void throttles_sample(struct limit_watch *watch, struct timeline *timeline)
{
    const size_t sample = timeline->end_seconds.count - 1;
    const double seconds = timeline_last_seconds(timeline);
    limit_watch_read(watch);
    FOR_EACH (followed, watch->limits) {
        const struct cgroup_limit *limit = followed.limit;
        struct throttle_track *track =
            concerns_us(timeline, limit) ? track_of(timeline, limit) : NULL;
        const double rate = followed.used / seconds;
        // Throttled time is summed over the CPUs, so it can exceed the time that passed.
        const double share = limit->kind == LIMIT_CPU ? MIN(rate, 1) : rate / limit->value;
        if (track && known(rate))
            column_set(&track->share, sample, round(share * 1e3) / 1e3);
    }
}
