// What two ioceil ends say to each other around a run: ready, go and stop.
#pragma once

#include "jobs/net/endpoint.h"
#include "wire/session.h"

struct net_control {
    struct net_partner partner;
    struct session *session;
    bool client;
    enum partner_state state;
    struct error *error; // says why, once the state is PARTNER_LOST
};

// The dialogue must stay where it is while its partner is in use.
void net_control_start(struct net_control *control, struct session *session, bool client,
                       struct error *error);
