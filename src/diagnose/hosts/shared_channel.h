// Which hosts slow each other.
#pragma once

#include "model/result.h"

// Runs the load on these hosts at once, and gives each one's rate, or NAN. False ends the search.
typedef bool joint_trial(void *context, const size_t *hosts, size_t count, double *rates);

// Each array has one figure for each host, or NULL where the host has none.
struct channel_evidence {
    size_t count;
    const struct measurement *const *alone, *const *together;
};

// How much of their rates alone the slowed hosts lost when all ran, summed; 0 if none was slowed.
double channel_losses(const struct channel_evidence *evidence);

// Finds the groups in at most one trial for each host, and adds them to the result's cluster, each
// with a `shared-channel` finding.
void diagnose_shared_channels(struct result *result, const struct channel_evidence *evidence,
                              joint_trial *trial, void *context);

// The same finding from contention's episodes, for hosts that were slowed at the same moments.
void diagnose_shared_episodes(struct result *result);
