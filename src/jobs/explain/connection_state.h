// What one of an application's connections is doing, from two readings of it.
#pragma once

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

// Call these in turn with a reading that was taken `span` seconds after `own->latest`.
void connection_count(struct own_connection *own, const struct connection *now, double span);
enum connection_state connection_state_of(bool serving, const struct own_connection *own,
                                          const struct connection *now);
