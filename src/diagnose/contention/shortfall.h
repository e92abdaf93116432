// Whether a disk gave less than it is known to give for the load that this machine offered it.
// Only then can the cause be outside.
#pragma once

#include "diagnose/contention/blame.h"
#include "diagnose/contention/suspects.h"

struct shortfall {
    bool shown;
    double needed_share; // of the time, for this load at the disk's quiet prices
    double busy_share;   // what it took
};

struct shortfall shortfall_of(const struct blame *blame, const struct usage_survey *users);

// Whether the device itself was given more requests, writes or bytes than when quiet.
bool load_rose(const struct track_level *now, const struct track_level *calm, double factor);
