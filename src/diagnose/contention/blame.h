// The cause of one stretch of a timeline. docs/contention.md gives the rules in words.
#pragma once

#include "diagnose/contention/stretches.h"
#include "model/verdict.h"

// What is being judged, and the verdict, with its episode, that the rules fill.
struct blame {
    const struct timeline *timeline;
    const struct track *track; // that slowed, or NULL
    struct trouble trouble;
    struct verdict *verdict;
};

// For what the counters show directly. Each is false, and changes nothing, if it did not happen.
bool blame_throttle(const struct blame *blame, const struct throttle_track *throttle);
bool blame_starved_victim(const struct blame *blame);
bool blame_steal(const struct blame *blame);
bool blame_eviction(const struct blame *blame);
// Others held most of the track's device, although its probe never changed.
bool blame_crowding(const struct blame *blame);

// For a track that slowed. False if the slowdown is too small to be told from noise.
bool blame_slow_track(const struct blame *blame);

// "reads on /data", for the caller to free.
char *blame_probe_name(const struct track *track);
