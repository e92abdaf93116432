// What the parts of a network test among hosts share.
#pragma once

#include "jobs/hosts/coordinator.h"
#include "jobs/net/job.h"

// What a host's one search found. Zero is left to the next run.
struct found {
    uint64_t streams, clients, workers;
    double rate;
};

struct client {
    struct remote *server;
    struct found found;
    bool reused, has_run;
    struct remote *opposite;           // its server when all run at once
    struct number_list opposite_rates; // what that pair reached in the matrix, for each load
};

struct network {
    struct coordinator *coordinator;
    enum net_test test;
    struct client *clients; // one for each host
    struct round hosts;
    struct {
        size_t first, count;
    } one_server; // the cluster's rounds that more servers are compared with
};

// The user's options that apply to this test, without a peer.
struct agent_request *network_request(const struct coordinator *coordinator, struct remote *remote,
                                      enum net_test test);

// Runs each remote of the round against its client's `server`. The results are left to be filed.
void network_run(const struct network *network, struct round *round);

size_t network_pair_rounds(const struct coordinator *coordinator, size_t hosts);
void network_measure_pairs(const struct network *network, const struct round *all);
