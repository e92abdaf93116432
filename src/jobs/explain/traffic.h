// A family's TCP connections, and the interfaces of the network namespace that it uses.
#pragma once

#include "model/recording.h"
#include "observe/connections.h"

// Running totals.
struct wire_totals {
    double sent_bytes, received_bytes, sent_packets, received_packets, retransmits;
};

struct traffic {
    struct network_use *use;
    bool attached;
    uint64_t namespace;
    pid_t resident; // a process in that namespace; 0 if it is our own
    int diagnostics;
    struct connection_list own, others; // at the last sample, by cookie
    bool churning;                      // one of its own had closed by then
    double others_sent_bytes, others_received_bytes;
    double seconds, observed_seconds, backlog_seconds, receiver_limited_seconds, busiest_bytes;
    double loopback_sent_bytes, loopback_received_bytes;
    struct wire_totals wire, last_wire;
};

void traffic_start(struct traffic *traffic, struct network_use *use, bool attached);

// Follows this process into its network namespace.
void traffic_follow(struct traffic *traffic, pid_t pid);

// `sockets` are the inodes that the family holds; this sorts them. `ended` is set if the sample is
// taken because the application ended.
void traffic_sample(struct traffic *traffic, struct number_list *sockets, double seconds,
                    bool ended);

// A cheap sample between those, of the connections already found, if they are few and lasting.
void traffic_glance(struct traffic *traffic, double seconds);

// Brings `wire` up to date.
void traffic_count_wire(struct traffic *traffic);
void traffic_finish(struct traffic *traffic);
