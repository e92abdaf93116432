// Judges a run on several hosts: which are slow, which slow each other, and what their ingests come
// to together.
#pragma once

#include "diagnose/ingest/ladder.h"
#include "model/result.h"
#include "model/traits.h"

// Compares the figures of scope `host`, and adds `slow-host` and `slow-link`.
void diagnose_slow_hosts(struct result *result);

// Appends those pairs of one load that `slow-link` would be about.
void find_slow_links(const struct selection *pairs, struct selection *slow);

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

// A new measurement from the senders' figures for one rung, or for one URL. `whole` is for a run
// of the whole workload, as against a sample.
struct measurement *total_of_ingests(const struct selection *parts, bool whole);

// New measurements for the sampled rungs that every sender has.
struct ladder ladders_merge(const struct ladder *ladders, size_t count);

// Adds a figure of scope `host` for each receiver of the merged disk rung.
void ladder_add_hosts(const struct measurement *disk, struct result *result);

// Whether the senders were dealt objects of such different sizes that their rates are not alike.
bool shares_are_uneven(const struct selection *parts);
