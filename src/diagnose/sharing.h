// Whether two resources that were loaded alone and together share a channel.
#pragma once

#include "model/pairing.h"
#include "model/result.h"

// The bytes a second of a run while its partner's window was open too.
double sharing_rate_beside(const struct measurement *run, const struct measurement *partner);

// How near a pair of simultaneous runs came to running out of CPU, given how busy the CPUs were.
double sharing_cpu_share(const struct measurement *first, const struct measurement *second,
                         double busy_share);

// Fills in a pairing from its rounds and its cpu_share.
void sharing_judge(struct pairing *pairing);

// Judges every pairing, and adds the overall verdict and the findings.
void sharing_diagnose(struct result *result);
