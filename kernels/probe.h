// One small action at a time, on a fixed schedule, each timed by itself.
#pragma once

#include "kernels/kernel.h"

#define PROBE_LOG_LENGTH 256

enum probe_outcome {
    PROBE_ANSWERED,
    PROBE_UNANSWERED, // it gave up waiting, which still counts as a latency
    PROBE_FAILED,     // the error says why; the schedule goes on
};

struct probe_parameters {
    uint64_t period_ns;
    // With no `act`, what is timed is how late the thread wakes.
    enum probe_outcome (*act)(struct worker *worker, uint64_t number, struct error *error);
};

struct probe_report {
    _Atomic uint64_t count;                    // of all entries so far
    _Atomic uint64_t log_ns[PROBE_LOG_LENGTH]; // the latest latencies, in a ring
    _Atomic uint64_t pending_since_ns;         // the start of an action in progress, or 0
    _Atomic uint64_t answered_ns;              // when one last succeeded
    _Atomic uint64_t failures;                 // the first is in the worker's error
};

// A worker's parameters start with a struct probe_parameters, and its report is a probe_report.
extern const struct kernel probe_kernel;

// Counts a latency. The slots that fell due meanwhile are not made up in a burst, but their waits
// count too.
void probe_count_wait(struct histogram *histogram, uint64_t latency_ns, uint64_t period_ns);
