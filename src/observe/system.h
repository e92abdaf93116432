// The whole machine's pressure, memory and scheduler totals. What cannot be read is NAN.
#pragma once

#include <sys/types.h>

// Running totals of the seconds in which some task was stalled.
struct pressure {
    double cpu, io, memory;
};

struct pressure pressure_read(void);

// Levels, in bytes.
struct memory_levels {
    double dirty, writeback, available;
};

struct memory_levels memory_levels_read(void);

// Running totals.
struct scheduler_counters {
    double interrupts, context_switches;
};

struct scheduler_counters scheduler_counters_read(void);

// Running totals, in the network namespace of `pid` (0 for our own).
struct segment_counters {
    double retransmitted;
};

struct segment_counters segment_counters_read(pid_t pid);
