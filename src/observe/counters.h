// The kernel's running totals. Take two readings and subtract. What cannot be read is NAN.
#pragma once

#include "base/alloc.h"
#include "base/cpu_list.h"

#include <sys/types.h>

struct device_counters {
    double reads, read_bytes, read_seconds;
    double writes, write_bytes, write_seconds;
    double flushes, flush_seconds;
    double discards, discard_bytes, discard_seconds;
    double busy_seconds, queue_seconds; // time with anything in flight, and weighted by how much
    double in_flight;                   // a level: a difference keeps the later one
};

// Summed over devices, by their kernel names. NAN with no devices, or with accounting turned off.
struct device_counters device_counters_read(const struct text_list *devices);
struct device_counters device_counters_since(const struct device_counters *now,
                                             const struct device_counters *before);

// How often the ext4 and XFS file systems on a whole device have written their journals; NAN if it
// has none.
double journal_writes_read(const char *device);

// Seconds. `user` includes nice time; `interrupt` is hard interrupts alone.
struct cpu_times {
    double user, system, idle, iowait, interrupt, softirq, steal;
};

// Fills times[N] for each CPU number N below `count`, and returns the sum over all CPUs.
struct cpu_times cpu_times_read(struct cpu_times *times, size_t count);
struct cpu_times cpu_times_since(const struct cpu_times *now, const struct cpu_times *before);

// The same, summed over some CPUs of two readings. One that was offline is left out.
struct cpu_times cpu_times_over(const struct cpu_list *cpus, const struct cpu_times *now,
                                const struct cpu_times *before);

static inline double cpu_interrupt_seconds(const struct cpu_times *times)
{
    return times->interrupt + times->softirq;
}

static inline double cpu_busy_seconds(const struct cpu_times *times)
{
    return times->user + times->system + cpu_interrupt_seconds(times);
}

static inline double cpu_idle_seconds(const struct cpu_times *times)
{
    return times->idle + times->iowait;
}

// All but what the hypervisor withheld.
static inline double cpu_granted_seconds(const struct cpu_times *times)
{
    return cpu_busy_seconds(times) + cpu_idle_seconds(times);
}

struct nic_counters {
    double received_bytes, sent_bytes, received_packets, sent_packets, drops, errors;
};

// In the network namespace of `pid` (0 for our own). NULL sums all interfaces but loopback, and
// counts bytes once where they pass a bridge, bond or VLAN.
struct nic_counters nic_counters_read(pid_t pid, const char *name);
