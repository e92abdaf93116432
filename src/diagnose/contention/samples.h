// Any choice of a timeline's samples, and figures over them.
#pragma once

#include "model/timeline.h"

// Stretches in order. free(set.items) releases one.
struct sample_set {
    struct stretch *items;
    size_t count;
};

static inline double sample_seconds(const struct timeline *timeline, size_t sample)
{
    return timeline_seconds(timeline, (struct stretch){sample, sample + 1});
}

// The sample must come after those in the set.
void samples_add(struct sample_set *set, size_t sample);

// Each is NAN for an empty set.
double samples_mean(const struct timeline *timeline, const struct number_list *column,
                    const struct sample_set *set);
struct track_level samples_level(const struct timeline *timeline, const struct track *track,
                                 const struct sample_set *set);

// What the actor used each second; nothing for an empty set.
struct io_load samples_load(const struct timeline *timeline, const struct actor *actor,
                            const struct sample_set *set);

// Of a column's samples up to `ceiling`, each counted by its length.
double samples_quantile(const struct timeline *timeline, const struct number_list *column,
                        double share, double ceiling);
