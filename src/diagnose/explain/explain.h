// Sets each application run in a result against the ceilings in it. docs/explain-rules.md states
// the rules.
#pragma once

#include "diagnose/explain/what_if.h"
#include "model/recording.h"
#include "model/result.h"

// Adds an unverified total, for the caller to fill.
struct measurement *explain_add_figure(struct result *result, enum resource resource,
                                       const char *test);
// Adds a ceiling that the user typed. A standard Ethernet speed in bits is taken as nominal.
void explain_add_ceiling(struct result *result, enum resource resource, bool per_node,
                         struct rate rate);

// Makes a loaded result fit to join others: keeps its figures, recordings and findings, and drops
// what its own command concluded from them.
void explain_prepare_input(struct result *input);

// Adds the measurement that sums up a recording, and the findings about it.
struct measurement *recorded_summarise(struct result *result, struct recording *recording);

bool explain_is_run(const struct measurement *measurement);

// Replaces the verdicts with one for each run, adds findings, and predicts each of `changes`,
// which may be NULL.
void explain_changes(struct result *result, const struct what_if_list *changes);
