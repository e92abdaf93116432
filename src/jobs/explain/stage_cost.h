// What digests, gzip and a cipher cost on one core of this machine.
#pragma once

#include "kernels/stage.h"

// The CPU time for each byte that goes into a stage, or NAN if the machine lacks it. The data is
// such that gzip halves it. Takes 40 ms, and counts CPU time, so a busy machine does not skew it.
double stage_cost_ns_per_byte(enum stage stage);
