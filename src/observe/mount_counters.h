// A mount's running totals, each read from the layer that counts it. Take two readings and
// subtract. What cannot be read is NAN.
#pragma once

#include "model/storage.h"
#include "observe/counters.h"

// Of the requests that carry or commit data. The seconds are summed over them.
struct server_counters {
    double requests, retransmissions;
    double total_seconds;      // from when this machine made the request until it was done
    double round_trip_seconds; // the part of that between sending it and the answer
};

struct mount_counters {
    // What its programs moved, with the flushes that followed: at the top device, or on NFS to and
    // from the server. Mirrors and parity are not in it.
    struct device_counters own;
    struct server_counters server;
};

struct mount_counters mount_counters_read(const struct mount *mount);
struct mount_counters mount_counters_since(const struct mount_counters *now,
                                           const struct mount_counters *before);
