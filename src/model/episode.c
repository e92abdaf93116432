#include "model/episode.h"

static const char *const symptom_names[] = {
    "", "median", "tail", "victim-latency", "flush-latency", "device-latency", "victim-pace", NULL};

#define SCHEMA_OF struct episode
static const struct field episode_fields[] = {
    FIELD(started_at, MOMENT, "When it began, in seconds since 1970."),
    FIELD(start_seconds, FIGURE, "The same from the start of the timeline."),
    FIELD(seconds, FIGURE, "How long it lasted."),
    FIELD(from_start, FLAG, "It was under way when the recording began."),
    FIELD(to_end, FLAG, "It was still under way when the recording ended."),
    FIELD(probe, CHOICE, "The probe that slowed; absent when only the counters show the episode.",
          .choices = probe_kind_names),
    FIELD(symptom, CHOICE, "What slowed: the probe's median or tail, or another figure.",
          .choices = symptom_names),
    FIELD(quiet_ns, FIGURE, "The quiet level of that latency."),
    FIELD(typical_ns, FIGURE, "Its latency during the episode."),
    FIELD(worst_ns, FIGURE, "Its longest."),
    FIELD(slowdown, FIGURE,
          "How many times slower than at the quiet level the probe or victim was."),
    FIELD(period_seconds, FIGURE, "The period on which episodes like it recur."),
    FIELD(rule, TEXT, "The cgroup rule or provider's limit that bound, such as io.max riops."),
};
DEFINE_SCHEMA(episode);
