// One port, for TCP and UDP alike, so that a firewall needs one rule for each.
#pragma once

#include "wire/socket.h"

struct listener {
    int stream, datagram;
};

// Binds the first of the host's addresses that this machine has. "::" takes IPv4 as well.
int listener_open(struct listener *listener, const struct address *address, struct error *error);
void listener_close(const struct listener *listener);

// A UDP socket on the listener's port that takes only this client's datagrams, or -1.
int listener_dedicate(const struct endpoint *local, const struct endpoint *client);
