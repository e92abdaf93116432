// Sockets with deadlines. All of them are non-blocking and closed on exec. A deadline is a reading
// of clock_ns(), and once a signal has been caught any wait soon ends with EINTR.
#pragma once

#include "wire/address.h"

// How long a connection may take to open, and a peer stay silent, before it is given up.
#define CONNECT_SECONDS 5.0
#define SILENCE_SECONDS 6.0

// Tries each of the host's addresses. `server` is the command to suggest if nothing listens there.
int socket_connect(const struct address *address, const char *server, struct error *error);

// Starts another connection between the same two addresses as `first`, and returns at once.
// `congestion` may be NULL. -1 with errno set on failure, like the next three.
int socket_start_beside(int first, int type, const char *congestion);

int socket_wait(int fd, short events, uint64_t deadline_ns);
// All or nothing. The end of the stream is ECONNRESET, and the deadline ETIMEDOUT.
int socket_read(int fd, void *data, size_t length, uint64_t deadline_ns);
int socket_write(int fd, const void *data, size_t length, uint64_t deadline_ns);

// Why a connection was lost, from the errno of one of those: "it stopped answering".
const char *socket_loss(int number);

// Whether the other end is in this network stack, so that no link is crossed.
bool socket_is_loopback(int fd);

// Makes the kernel notice within SILENCE_SECONDS that the peer's machine has gone, even when idle.
void socket_watch(int fd);

// Refuses an algorithm that this kernel lacks or does not allow, and lists those that it does.
int socket_set_congestion(int fd, const char *name, struct error *error);

// Closes with a reset: what is still queued does not go on loading the link, and no port is left
// in TIME_WAIT. Accepts -1.
void socket_abort(int fd);
// The same for each, which is left as -1.
void socket_abort_all(int *fds, size_t count);

// Raises this process's limit on descriptors to allow `count` sockets, or says how to.
int socket_allow(size_t count, struct error *error);

// One port, for TCP and UDP alike, so that a firewall needs one rule for each.
struct listener {
    int stream, datagram;
};

// Binds the first of the host's addresses that this machine has. "::" takes IPv4 as well.
int listener_open(struct listener *listener, const struct address *address, struct error *error);
void listener_close(const struct listener *listener);

// A UDP socket on the listener's port that takes only this client's datagrams, or -1.
int listener_dedicate(const struct endpoint *local, const struct endpoint *client);
