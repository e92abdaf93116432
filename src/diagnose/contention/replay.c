#include "diagnose/contention/contention.h"

// Well above any that ioceil writes; the rules would take long over much more.
#define MAX_SAMPLES (10 * TIMELINE_CAPACITY)

static bool is_sound(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->end_seconds.count; i++)
        if (!(timeline_seconds(timeline, (struct stretch){i, i + 1}) > 0))
            return false;
    return timeline->end_seconds.count <= MAX_SAMPLES;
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
                          name, MAX_SAMPLES);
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
