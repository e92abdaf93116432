// The limits that a cloud reports through the device itself: Amazon's NVMe statistics page and the
// counters of its network adapter. No service is contacted.
#pragma once

#include "base/alloc.h"

#include <stdint.h>

#define PROVIDER_LOG_BYTES 4096

enum provider_limit {
    // Seconds spent over the limit.
    PROVIDER_VOLUME_IOPS,
    PROVIDER_VOLUME_THROUGHPUT,
    PROVIDER_INSTANCE_IOPS,
    PROVIDER_INSTANCE_THROUGHPUT,
    // Packets that were queued or dropped.
    PROVIDER_BANDWIDTH_IN,
    PROVIDER_BANDWIDTH_OUT,
    PROVIDER_PACKET_RATE,
    PROVIDER_CONNECTIONS,
    PROVIDER_LINK_LOCAL,
    PROVIDER_LIMITS,
};

// Running totals. All zeros is a device that reports nothing.
struct provider_counters {
    bool reported;
    double exceeded[PROVIDER_LIMITS];
};

// Summed over these disks or interfaces, by their kernel names. Disks need root.
struct provider_counters provider_disks_read(const struct text_list *disks);
struct provider_counters provider_nics_read(const struct text_list *interfaces);

// Each takes in one reading: a log page, or one of an adapter's statistics.
void provider_take_log(struct provider_counters *counters, const uint8_t page[PROVIDER_LOG_BYTES]);
void provider_take_statistic(struct provider_counters *counters, const char *name, double value);

// The limit that was exceeded most between two readings.
struct provider_excess {
    const char *limit; // such as "the volume's IOPS limit", or NULL for none
    double seconds, packets;
};

struct provider_excess provider_excess_since(const struct provider_counters *now,
                                             const struct provider_counters *before);
