// A repository that answers before it stores. Its rate is then its page cache's, and no ceiling
// that it happens to reach is the cause.
#pragma once

#include "diagnose/explain/rules.h"
#include "diagnose/explain/what_if.h"

// The disk's bound, if the run is an upload that was answered faster than that can store; or NULL.
struct bound *outrun_disk(const struct run *run);

gap_rule rule_acknowledged_early;

// predict_run, from the rate that such a run can sustain.
void predict_sustained(struct run *run, const struct what_if_list *changes);
