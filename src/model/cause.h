// What held a rate down.
#pragma once

enum cause {
    CAUSE_ABSENT,
    CAUSE_DISK,
    CAUSE_NETWORK,
    CAUSE_CPU,
    CAUSE_THROTTLE,    // a cgroup rule
    CAUSE_SYNC,        // waiting for commits
    CAUSE_CONCURRENCY, // too little in flight
    CAUSE_LOAD_GENERATOR,
    CAUSE_LOCAL_PROCESS,
    CAUSE_OUTSIDE, // beyond this machine; consistent with a neighbour
    CAUSE_NONE,
    CAUSE_UNKNOWN,
};

extern const char *const cause_names[];
