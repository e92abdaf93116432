// Notices that this process or its machine was stopped: by a signal, a freezer, a hypervisor or
// sleep.
#pragma once

#include <stdint.h>

// All zeros to begin with.
struct suspension {
    uint64_t marked_ns, counted_ns;
    double queued_seconds; // this thread's wait for a CPU until counted_ns
};

// Call these just before and just after a wait that should take at most `expected_seconds`. The
// second gives the time for which everything stood still, or 0.
void suspension_mark(struct suspension *suspension);
double suspension_since(struct suspension *suspension, double expected_seconds);
