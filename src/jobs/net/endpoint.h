// One end's part in a network run. The client and the server both go through this.
//
// The window belongs to the end that counts: the receiver, or the client of rr. The other end
// follows until it is told to stop, and both keep the load up until each has heard from the other.
#pragma once

#include "jobs/net/request.h"
#include "kernels/kernel.h"
#include "wire/session.h"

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

int net_affinity_choose(const struct net_request *request,
                        const struct net_affinity_options *affinity_options,
                        struct net_affinity *affinity, struct error *error);

// Both directions' workers together.
unsigned net_affinity_count(const struct net_request *request, const struct net_affinity *affinity);

enum partner_state {
    PARTNER_RUNNING,
    PARTNER_STOPPED, // its window has closed
    PARTNER_GAVE_UP,
    PARTNER_LOST,
};

// The control connection to the other end, in whatever protocol.
struct net_partner {
    int (*begin)(void *context); // when this end's workers are ready; -1 if the partner is lost
    void (*go)(void *context);   // as they set off
    enum partner_state (*listen)(void *context);
    void (*stop)(void *context, bool early); // returns when the partner has stopped too
    void *context;
};

// Between two ioceil ends it carries ready, go and stop.
struct net_control {
    struct net_partner partner;
    struct session *session;
    bool client;
    enum partner_state state;
    struct error *error; // says why, once the state is PARTNER_LOST
};

// It must stay where it is while its partner is in use.
void net_control_start(struct net_control *control, struct session *session, bool client,
                       struct error *error);

struct net_endpoint {
    const struct net_request *request;
    const struct net_affinity *affinity;
    const struct net_partner *partner;
    const int *fds;
    int probe_fd; // for round trips beside the load, or -1
    enum engine engine;
    uint64_t start_at_ns; // 0 for at once
    bool client, same_machine, headline;
    bool partner_is_mute; // it cannot say what it received, so a sender counts acknowledgements
};

// Fills a report whose fields are absent. Returns -1 only if the run never started.
int net_endpoint_run(const struct net_endpoint *endpoint, struct net_report *report,
                     struct error *error);
