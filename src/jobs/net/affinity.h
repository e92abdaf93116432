// Which CPUs one end of a network run uses.
#pragma once

#include "jobs/net/request.h"

struct net_seats {
    unsigned workers; // for each direction
    int cpus[MAX_WORKERS];
    int probe_cpu;
};

struct net_seating {
    const struct cpu_list *wanted;   // may be empty
    const struct number_list *taken; // by the other end; used last
    bool leave_half;                 // the other end is on this machine, and has yet to choose
    int fd;                          // a connection over the interface to sit near
};

int net_seats_choose(const struct net_order *order, const struct net_seating *seating,
                     struct net_seats *seats, struct error *error);

// Both directions' workers together.
unsigned net_seats_count(const struct net_order *order, const struct net_seats *seats);
