// The rate that sums up a watched run, in the unit that says most about it.
#pragma once

#include "diagnose/explain/run.h"

// Adds the measurement that sums up a recording, and the findings about it.
struct measurement *recorded_summarise(struct result *result, struct recording *recording);

// Sets the gap's rate in operations, if those say more than its bytes do.
void headline_count_operations(struct run *run);
