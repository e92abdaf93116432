// Reads the kernel's counters around one end's part of a network run.
#pragma once

#include "jobs/net/request.h"
#include "observe/counters.h"
#include "observe/provider_limits.h"
#include "observe/tcp.h"

struct net_watch {
    const int *fds; // the connections that this end sends on, or failing that receives on
    size_t count;
    bool datagrams;
    char *interface;
    struct nic_counters nic;
    struct provider_counters provider;

    uint64_t opened_ns, sampled_ns;
    struct tcp_counters tcp;
    double drops;
    struct cpu_times *cpus;
    struct histogram *rtt;
};

// Before either end sends.
void net_watch_start(struct net_watch *watch, const int *fds, size_t count, bool datagrams);
// At the start of the warm-up, and again at that of the window.
void net_watch_open(struct net_watch *watch);
// Of TCP's round trip, which only a sender keeps up to date.
void net_watch_sample(struct net_watch *watch);
// When the window has closed, and the report's end has its CPUs and their cost.
void net_watch_close(struct net_watch *watch, bool same_machine, struct net_report *report);
// When the workers have returned.
void net_watch_finish(struct net_watch *watch, struct net_end *end);
void net_watch_free(struct net_watch *watch);
