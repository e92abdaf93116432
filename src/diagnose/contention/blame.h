// The cause of one stretch of a timeline. docs/contention.md gives the rules in words.
#pragma once

#include "diagnose/contention/suspects.h"

// What is being judged, and the verdict, with its episode, that the rules fill.
struct blame {
    const struct timeline *timeline;
    const struct track *track; // that slowed, or NULL
    struct trouble trouble;
    struct verdict *verdict;
};

// The share of a cgroup's rule from which it holds work back.
double throttle_binding_share(const struct throttle_track *throttle);

// For what the counters show directly. Each is false, and changes nothing, if it did not happen.
bool blame_throttle(const struct blame *blame, const struct throttle_track *throttle);
// A CPU quota, or a rule on the track's device.
bool blame_any_throttle(const struct blame *blame);
bool blame_starved_victim(const struct blame *blame);
bool blame_steal(const struct blame *blame);
bool blame_eviction(const struct blame *blame);
// Others held most of the track's device, although its probe never changed.
bool blame_crowding(const struct blame *blame);

// For a track that slowed. False if the slowdown is too small to be told from noise.
bool blame_slow_track(const struct blame *blame);

// "reads on /data", for the caller to free.
char *blame_probe_name(const struct track *track);

// The rest is what the files of rules share.

// Each of these three is worth true, so that a rule can end with it.
bool blame_conclude(const struct blame *blame, enum cause cause, enum confidence confidence,
                    const char *summary, ...) PRINTF_LIKE(4);
bool blame_evidence(const struct blame *blame, const char *format, ...) PRINTF_LIKE(2);
bool blame_advise(const struct blame *blame, const char *advice);

double blame_mean(const struct blame *blame, const struct number_list *column);
double blame_calm_mean(const struct blame *blame, const struct number_list *column);
// The track's level in the episode.
struct track_level blame_level(const struct blame *blame);
// Its level beside the episode, or else in the baseline.
struct track_level blame_calm_level(const struct blame *blame);
// What the episode added to the probe's latency.
double blame_delay_ns(const struct blame *blame);

// Rules for a track that slowed, each false if it does not apply.
bool blame_probe_on_steal(const struct blame *blame);
bool blame_scheduling(const struct blame *blame);
bool blame_disk_load(const struct blame *blame);
bool blame_link_load(const struct blame *blame);

// The last resorts, for a disk and for a peer.
bool blame_device(const struct blame *blame);
bool blame_path(const struct blame *blame);

void blame_describe_device(const struct blame *blame);
void blame_describe_link(const struct blame *blame);
void blame_describe_cpus(const struct blame *blame);

// Whether a disk gave less than it is known to give for the load that this machine offered it.
// Only then can the cause be outside.
struct shortfall {
    bool shown;
    double needed_share; // of the time, for this load at the disk's quiet prices
    double busy_share;   // what it took
};

struct shortfall shortfall_of(const struct blame *blame, const struct usage_survey *users);

// Whether the device itself was given more requests, writes or bytes than when quiet.
bool load_rose(const struct track_level *now, const struct track_level *calm, double factor);
