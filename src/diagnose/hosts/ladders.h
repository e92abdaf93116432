// One ladder from those of several senders that climbed at once.
#pragma once

#include "diagnose/ingest/ladder.h"
#include "model/traits.h"

// A new measurement from the senders' figures for one rung, or for one URL. `whole` is for a run
// of the whole workload, as against a sample.
struct measurement *total_of_ingests(const struct selection *parts, bool whole);

// New measurements for the sampled rungs that every sender has.
struct ladder ladders_merge(const struct ladder *ladders, size_t count);

// Adds a figure of scope `host` for each receiver of the merged disk rung.
void ladder_add_hosts(const struct measurement *disk, struct result *result);

// Whether the senders were dealt objects of such different sizes that their rates are not alike.
bool shares_are_uneven(const struct selection *parts);
