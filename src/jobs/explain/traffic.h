// An application's TCP connections, and the interfaces of the network namespace that it uses.
#pragma once

#include "model/recording.h"
#include "model/text_map.h"
#include "observe/connections.h"

// What a connection was doing when it was last read. That stands until it is read again.
enum connection_state {
    CONNECTION_UNUSED,
    CONNECTION_BETWEEN_REQUESTS,
    CONNECTION_UNANSWERED,
    CONNECTION_STREAMING,
    CONNECTION_HELD,
    CONNECTION_RECEIVER_FULL,
    CONNECTION_BACKLOG,
    CONNECTION_STATES,
};

struct own_connection {
    struct connection latest;
    size_t peer; // its position among the peers
    enum connection_state state;
    double read_seconds, bare_acks, received_segments; // the last two since the watch began
    struct {
        double seconds, received_bytes, received_segments, sent_segments;
    } recent;  // sums that fade
    bool used; // it has carried data since the watch began
};

// Running totals.
struct wire_totals {
    double sent_bytes, received_bytes, sent_packets, received_packets, retransmits;
};

struct peer_account {
    struct peer_use *use;
    double counts[CONNECTION_STATES]; // of its connections, at the last sample
    double busy_seconds, unanswered_seconds, busiest_bytes;
    double ages, age_seconds; // of the unanswered requests that were seen
};

struct traffic {
    struct network_use *use;
    bool attached, scanned;
    uint64_t namespace;
    pid_t resident; // a process in that namespace; 0 if it is our own
    int diagnostics;
    LIST(struct own_connection) own; // at the last scan, by cookie
    struct connection_list others;
    LIST(struct peer_account) peers;
    struct text_map peer_positions;
    size_t next_glance;
    bool churning; // one of its own has closed since the last scan
    double others_sent_bytes, others_received_bytes;
    double seconds, scanned_seconds, backlog_seconds, receiver_limited_seconds, busiest_bytes;
    double loopback_sent_bytes, loopback_received_bytes;
    struct wire_totals wire, last_wire;
};

void traffic_start(struct traffic *traffic, struct network_use *use, bool attached);

// Follows this process into its network namespace.
void traffic_follow(struct traffic *traffic, pid_t pid);

// Finds its connections. `sockets` are the inodes that the application holds; this sorts them.
void traffic_scan(struct traffic *traffic, struct number_list *sockets, double seconds);

// Looks for Unix sockets on which it serves, among those of the last scan.
void traffic_count_unix(struct traffic *traffic, pid_t pid, const struct number_list *sockets);

// Reads a few of the connections in use again, and credits their states with the time since the
// last sample.
void traffic_sample(struct traffic *traffic, double seconds);

// The far end of the socket with this inode, or NULL.
const struct peer_use *traffic_peer_of(const struct traffic *traffic, uint64_t inode);

// WAIT_SEND or WAIT_RECEIVE if the application is now waiting for this peer, or else WAIT_ABSENT.
enum wait_kind peer_awaited(const struct peer_account *peer);

// Brings `wire` up to date.
void traffic_count_wire(struct traffic *traffic);
void traffic_finish(struct traffic *traffic);
