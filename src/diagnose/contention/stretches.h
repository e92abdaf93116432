// Finds the stretches of a timeline in which something was wrong, without saying why.
#pragma once

#include "model/timeline.h"

#define THROTTLE_FULL_SHARE 0.8
#define STARVED_SHARE 0.2
#define STOLEN_SHARE 0.2
#define STALL_NS 250e6

// A stretch, and the nearest samples in which that was not wrong; those may be none.
struct trouble {
    struct stretch during, calm;
};

struct trouble_list {
    struct trouble *items;
    size_t count;
};

// The latency of the track at its best sustained level, whatever its baseline; NAN with no samples.
double stretches_quiet_ns(const struct timeline *timeline, const struct track *track);

// Where the probe was well above its quiet_ns. Free the list's items.
struct trouble_list stretches_slow(const struct timeline *timeline, const struct track *track);

// Where a column stayed at or above a level.
struct trouble_list stretches_above(const struct timeline *timeline,
                                    const struct number_list *column, double level);

// The track's means over a stretch.
struct track_level stretches_level(const struct timeline *timeline, const struct track *track,
                                   struct stretch stretch);

// The period on which these rising times recur, or NAN.
double stretches_period(const struct number_list *starts, double resolution_seconds);
