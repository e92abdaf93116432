// The client's part in one network run, in each of the protocols that it speaks.
#pragma once

#include "jobs/net/endpoint.h"
#include "jobs/net/job.h"
#include "wire/address.h"

#define ETHERNET_DATAGRAM_BYTES 1472 // what fits an MTU of 1,500

struct net_client {
    // Given. The request's strings and lists are borrowed. A datagram size or batch that it leaves
    // open is settled once the path is known.
    struct net_request request;
    struct net_endpoint endpoint; // with the engine, the start and `headline`
    const struct address *address;
    const struct token *token;
    const struct cpu_list *cpus;
    bool slow_start_counts; // the warm-up may be lengthened for a long path
    bool repeat;            // this server has just served another of our runs

    // Found.
    struct net_affinity affinity;
    struct endpoint remote_address;
    bool loopback, reached, ran;
    bool lost; // the error says how
    struct latency idle_rtt_ns;
    struct net_report local, remote;
};

// Each returns -1 if the run could not start, or if the peer was lost.
typedef int net_client_protocol(struct net_client *client, struct error *error);
net_client_protocol net_client_ioceil, net_client_iperf3, net_client_raw;

// For those three: learns the path from a connection, settles the request, and chooses CPUs.
int net_client_settle(struct net_client *client, int fd, bool same_machine, struct error *error);
// The same: runs this end.
int net_client_run(struct net_client *client, const struct net_partner *partner, const int *fds,
                   struct error *error);

// The datagram size and batch for a request that leaves them open, on a path with this much room.
void net_request_settle_datagrams(struct net_request *request, size_t room_bytes);
