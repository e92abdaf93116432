#include "wire/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 1024
// A port that is free for TCP may be taken for UDP.
#define FREE_PORT_TRIES 16

static int bound_socket(const struct endpoint *endpoint, int type)
{
    const int fd = socket(endpoint->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (endpoint->any.sa_family == AF_INET6)
        socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // SO_REUSEPORT lets each run have its own UDP socket, and keeps other users off the port.
    socket_set(fd, SOL_SOCKET, type == SOCK_STREAM ? SO_REUSEADDR : SO_REUSEPORT, 1);
    if (type == SOCK_STREAM)
        socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1); // inherited by what it accepts
    if (bind(fd, &endpoint->any, endpoint->length) == 0 &&
        (type != SOCK_STREAM || listen(fd, BACKLOG) == 0))
        return fd;
    const int number = errno;
    close(fd);
    errno = number;
    return -1;
}

// 0 or an errno.
static int bind_both(struct listener *listener, const struct endpoint *endpoint)
{
    listener->stream = bound_socket(endpoint, SOCK_STREAM);
    if (listener->stream < 0)
        return errno;
    const struct endpoint bound = endpoint_local(listener->stream);
    listener->datagram = bound_socket(&bound, SOCK_DGRAM);
    if (listener->datagram >= 0)
        return 0;
    const int number = errno;
    close(listener->stream);
    return number;
}

static const char *remedy(int number)
{
    if (number == EADDRINUSE)
        return "Stop what uses that port, or choose another with --listen ADDRESS:PORT.";
    if (number == EACCES)
        return "Choose a port above 1023.";
    return "Give one of this machine's addresses, or 0.0.0.0 or :: for all of them.";
}

int listener_open(struct listener *listener, const struct address *address, struct error *error)
{
    struct endpoint_list endpoints;
    if (address_resolve(address, &endpoints, error) < 0)
        return -1;
    int number = EADDRNOTAVAIL;
    for (size_t i = 0; i < endpoints.count && number != EADDRINUSE; i++) {
        unsigned tries = address->port ? 1 : FREE_PORT_TRIES;
        do
            number = bind_both(listener, &endpoints.items[i]);
        while (number == EADDRINUSE && --tries > 0);
        if (number == 0)
            return 0;
    }
    return REFUSE(error, "cannot listen on %s: %s. %s", address_format(address).text,
                  strerror(number), remedy(number));
}

void listener_close(const struct listener *listener)
{
    close(listener->stream);
    close(listener->datagram);
}

int listener_dedicate(const struct endpoint *local, const struct endpoint *client)
{
    const int fd = bound_socket(local, SOCK_DGRAM);
    if (fd < 0 || connect(fd, &client->any, client->length) == 0)
        return fd;
    close(fd);
    return -1;
}
