// The TCP connections of a network namespace, from the kernel's socket diagnostics.
#pragma once

#include "base/alloc.h"

#include <linux/inet_diag.h>
#include <netinet/in.h>
#include <stdint.h>
#include <sys/types.h>

struct connection {
    uint64_t cookie, inode; // the inode is 0 once its owner has closed it
    struct inet_diag_sockid id;
    uint8_t family;
    char peer[INET6_ADDRSTRLEN];
    uint16_t local_port, peer_port;
    bool listening, connecting, loopback;
    bool paced; // its owner has capped its rate
    double sent_bytes, received_bytes, retransmits;
    double unsent_bytes, unacknowledged_segments, round_trip_ns, min_round_trip_ns;
    double busy_seconds, receiver_limited_seconds;
    double sent_segments, received_segments, segment_bytes; // of those that carried data
    double seconds_since_sent, seconds_since_received;
    double bare_acks, unread_bytes; // the segments that came without data; data not yet read
};

// free(list.items) releases one.
struct connection_list {
    struct connection *items;
    size_t count;
};

// Identifies the network namespace of a process (0 for our own), or is 0.
uint64_t network_namespace_of(pid_t pid);

// A socket for asking about that namespace, or -1. Any but our own needs root.
int connections_open(pid_t pid);
void connections_read(int diagnostics, struct connection_list *connections);

// Counts the listening Unix sockets among these inodes, which are in order, and the connections
// accepted from them.
void unix_sockets_count(pid_t pid, const struct number_list *inodes, uint64_t *listeners,
                        uint64_t *clients);

// Adds the present state of one, if it is still open. This spares the walk of the kernel's table.
void connections_read_again(int diagnostics, const struct connection *earlier,
                            struct connection_list *connections);
