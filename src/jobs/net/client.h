// The client's part in one network run, in each of the protocols that it speaks.
#pragma once

#include "jobs/net/job.h"
#include "jobs/net/endpoint.h"
#include "wire/address.h"

struct net_call {
    // Given. The order's strings and lists are borrowed. A datagram size or batch that it leaves
    // open is settled once the path is known.
    struct net_order order;
    struct net_side side; // with the engine, the hooks and `headline`
    const struct address *address;
    const struct token *token;
    const struct cpu_list *cpus;
    bool slow_start_counts; // the warm-up may be lengthened for a long path
    bool repeat;            // this server has just served another of our runs

    // Found.
    struct net_seats seats;
    struct endpoint remote_address;
    bool loopback, reached, ran;
    bool lost; // the error says how
    struct latency idle_rtt_ns;
    struct net_report local, remote;
};

// Each returns -1 if the run could not start, or if the peer was lost.
typedef int net_caller(struct net_call *call, struct error *error);
net_caller net_call_ioceil, net_call_iperf3, net_call_raw;

// For those three: learns the path from a connection, settles the order, and chooses CPUs.
int net_call_settle(struct net_call *call, int fd, bool same_machine, struct error *error);
// The same: runs this end.
int net_call_run(struct net_call *call, const struct net_partner *partner, const int *fds,
                 struct error *error);

// The datagram size and batch for an order that leaves them open, on a path with this much room.
void net_order_settle_datagrams(struct net_order *order, size_t room_bytes);
