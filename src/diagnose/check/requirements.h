// Whether a mount meets its requirements.
#pragma once

#include "model/checklist.h"

// Sets the requirement's value, interval and outcome. It passes or fails only if the whole 95%
// interval is on one side of the threshold, as its tolerance moves it. A suspect figure never
// passes.
void enough_weigh(struct requirement *requirement, const struct measurement *measurement);

// Adds a line for each requirement, weighed by the measurement that it cites, and the findings.
void enough_judge(struct checklist *checklist, struct result *result);
