// Findings about how well any measurement held: step-down and busy-machine.
#pragma once

#include "model/result.h"

void steadiness_note(struct result *result, const struct measurement *measurement);
