// Findings about how well any measurement held: step-down, suspended, busy-machine and confined.
#pragma once

#include "model/result.h"

void steadiness_note(struct result *result, const struct measurement *measurement);

// Whether the hypervisor or other programs took enough CPU time to lower the figure.
bool machine_was_busy(const struct measurement *measurement);

// Of those, only `suspended`.
void steadiness_note_suspension(struct result *result, const struct measurement *measurement);

// Makes a figure suspect if the process or the machine was stopped in it. Call it after the trust
// is set.
void steadiness_doubt(struct measurement *measurement);

// Says that such a run was thrown away and made again.
void steadiness_note_repeat(struct result *result, const struct measurement *spoilt);
