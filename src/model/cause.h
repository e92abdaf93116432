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
    CAUSE_OUTSIDE,    // beyond this machine; consistent with a neighbour
    CAUSE_LOCK,       // its threads wait for one another, and the holder for no ceiling
    CAUSE_ROUND_TRIP, // one answer after another, far below the link's rate
    CAUSE_METADATA,   // calls on names and inodes
    CAUSE_MEMORY,     // reading again what was evicted, or reclaim
    CAUSE_NONE,
    CAUSE_UNKNOWN,
};

extern const char *const cause_names[];
