// What the rule files blame*.c share.
#pragma once

#include "base/error.h"
#include "diagnose/contention/blame.h"

// Each of these three is worth true, so that a rule can end with it.
bool blame_conclude(const struct blame *blame, enum cause cause, enum confidence confidence,
                    const char *summary, ...) PRINTF_LIKE(4);
bool blame_evidence(const struct blame *blame, const char *format, ...) PRINTF_LIKE(2);
bool blame_advise(const struct blame *blame, const char *advice);

double blame_mean(const struct blame *blame, const struct number_list *column);
double blame_calm_mean(const struct blame *blame, const struct number_list *column);
// The track's level beside the episode, or else in the baseline.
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
