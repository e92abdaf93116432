// Which CPUs one end of a network run uses.
#pragma once

#include "jobs/net/request.h"

struct net_affinity {
    unsigned workers; // for each direction
    int cpus[MAX_WORKERS];
    int probe_cpu;
};

struct net_affinity_options {
    const struct cpu_list *wanted;   // may be empty
    const struct number_list *taken; // by the other end; used last
    bool leave_half;                 // the other end is on this machine, and has yet to choose
    int fd;                          // a connection over the interface to sit near
};

int net_affinity_choose(const struct net_request *order,
                        const struct net_affinity_options *affinity_options,
                        struct net_affinity *affinity, struct error *error);

// Both directions' workers together.
unsigned net_affinity_count(const struct net_request *order, const struct net_affinity *affinity);
