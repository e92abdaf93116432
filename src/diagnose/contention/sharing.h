// Whether two resources that were loaded alone and together share a channel.
#pragma once

#include "model/pairing.h"
#include "model/result.h"

// The bytes a second of a run while its partner's window was open too.
double sharing_rate_beside(const struct measurement *run, const struct measurement *partner);

// During a pair of simultaneous runs, as shares of the time that the hypervisor granted.
struct cpu_use {
    double working_share;   // of the CPUs that they may use
    double interrupt_share; // of the machine's CPU that had most
};

// The part of `working_share` that was for the runs, of which `run` is either.
double sharing_load_share(const struct measurement *run, struct cpu_use use);

// How near they came to running out of CPU.
double sharing_cpu_share(const struct measurement *first, const struct measurement *second,
                         struct cpu_use use);

// Fills in a pairing from its rounds and its shares of the CPUs.
void sharing_judge(struct pairing *pairing);

// Judges every pairing, and adds the overall verdict and the findings.
void sharing_diagnose(struct result *result);
