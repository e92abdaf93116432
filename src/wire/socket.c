#include "wire/socket.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/sysfile.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// After a signal, a peer that answers promptly can still hand over its part of the result.
#define PARTING_NS (300 * NS_PER_MS)
#define SPARE_DESCRIPTORS 256
#define BACKLOG 1024
// A port that is free for TCP may be taken for UDP.
#define FREE_PORT_TRIES 16

static int socket_set(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value);
}

int socket_wait(int fd, short events, uint64_t deadline_ns)
{
    const uint64_t start_ns = clock_ns();
    for (;;) {
        const bool parting = interrupt_signal() && start_ns + PARTING_NS < deadline_ns;
        const uint64_t end_ns = parting ? start_ns + PARTING_NS : deadline_ns;
        const uint64_t now_ns = clock_ns();
        const struct timespec span = timespec_of(end_ns > now_ns ? end_ns - now_ns : 0);
        const int ready = ppoll(&(struct pollfd){fd, events, 0}, 1, &span, NULL);
        if (ready > 0)
            return 0;
        if (ready == 0)
            errno = parting ? EINTR : ETIMEDOUT;
        if (ready == 0 || errno != EINTR)
            return -1;
    }
}

int socket_read(int fd, void *data, size_t length, uint64_t deadline_ns)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count = recv(fd, (char *)data + done, length - done, MSG_DONTWAIT);
        if (count == 0)
            errno = ECONNRESET;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EAGAIN || socket_wait(fd, POLLIN, deadline_ns) < 0)
            return -1;
    }
    return 0;
}

int socket_write(int fd, const void *data, size_t length, uint64_t deadline_ns)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count =
            send(fd, (const char *)data + done, length - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EAGAIN || socket_wait(fd, POLLOUT, deadline_ns) < 0)
            return -1;
    }
    return 0;
}

const char *socket_loss(int number)
{
    if (number == ECONNRESET || number == EPIPE)
        return "it closed the connection";
    return number == ETIMEDOUT ? "it stopped answering" : strerror(number);
}

bool socket_is_loopback(int fd)
{
    const struct endpoint local = endpoint_local(fd);
    const struct endpoint remote = endpoint_remote(fd);
    return endpoint_is_loopback(&remote) || endpoint_same_host(&local, &remote);
}

static int close_keeping_errno(int fd)
{
    const int number = errno;
    close(fd);
    errno = number;
    return -1;
}

static int use_congestion(int fd, const char *name)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name));
}

static int bind_origin(int fd, const struct origin *origin)
{
    if (origin->interface && socket_set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, origin->interface) < 0)
        return -1;
    if (origin->endpoint.length == 0)
        return 0;
    // The port is left to connect(), which can share one among different peers.
    socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return bind(fd, &origin->endpoint.any, origin->endpoint.length);
}

static int socket_start(const struct origin *origin, const struct endpoint *endpoint, int type,
                        const char *congestion)
{
    const int fd = socket(endpoint->any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (type == SOCK_STREAM && (socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
                                (congestion && use_congestion(fd, congestion) < 0)))
        return close_keeping_errno(fd);
    if (bind_origin(fd, origin) < 0 ||
        (connect(fd, &endpoint->any, endpoint->length) < 0 && errno != EINPROGRESS))
        return close_keeping_errno(fd);
    return fd;
}

int socket_start_beside(int first, int type, const char *congestion)
{
    const struct origin origin = origin_of_socket(first);
    const struct endpoint server = endpoint_remote(first);
    return socket_start(&origin, &server, type, congestion);
}

static int socket_await_connection(int fd, uint64_t deadline_ns)
{
    if (socket_wait(fd, POLLOUT, deadline_ns) < 0)
        return -1;
    int number = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    errno = number;
    return number ? -1 : 0;
}

int socket_connect(const struct address *address, const char *server, struct error *error)
{
    struct endpoint_list endpoints;
    if (address_resolve(address, &endpoints, error) < 0)
        return -1;
    const uint64_t deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS);
    int number = 0;
    for (size_t i = 0; i < endpoints.count && number != EINTR; i++) {
        const uint64_t now_ns = MIN(clock_ns(), deadline_ns);
        const uint64_t turn_ns = (deadline_ns - now_ns) / (endpoints.count - i);
        const struct endpoint *from = &address->origin.endpoint;
        if (from->length > 0 && from->any.sa_family != endpoints.items[i].any.sa_family)
            continue;
        const int fd = socket_start(&address->origin, &endpoints.items[i], SOCK_STREAM, NULL);
        if (fd >= 0 && socket_await_connection(fd, now_ns + turn_ns) == 0)
            return fd;
        // A refusal says more than another family's missing route.
        number = number == ECONNREFUSED ? number : errno;
        socket_abort(fd);
    }
    const struct address_text name = address_format(address);
    if (number == 0)
        return REFUSE(
            error,
            "cannot connect to %s from the address of --bind: one is IPv4 and the other IPv6.",
            name.text);
    if (number == ECONNREFUSED)
        return FAIL(error, "cannot connect to %s: nothing listens there. Run `%s` on that host.",
                    name.text, server);
    if (address->origin.interface && number != EINTR)
        return FAIL(error,
                    "cannot connect to %s through the interface of --bind: %s. Check that the host "
                    "is reached that way, and that its answers come back the same way.",
                    name.text, strerror(number));
    if (number == ETIMEDOUT)
        return FAIL(error,
                    "cannot connect to %s: no answer in %g s. Check that the host is up, and that "
                    "firewalls allow TCP port %u.",
                    name.text, CONNECT_SECONDS, address->port);
    return FAIL(error, "cannot connect to %s: %s. Check the address and the route to it.",
                name.text, strerror(number));
}

void socket_watch(int fd)
{
    socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, 1);
    socket_set(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    socket_set(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)(SILENCE_SECONDS * 1000));
}

int socket_set_congestion(int fd, const char *name, struct error *error)
{
    if (use_congestion(fd, name) == 0)
        return 0;
    const bool forbidden = errno == EPERM;
    char *choices = sysfile_text("/proc/sys/net/ipv4/tcp_%s_congestion_control",
                                 forbidden ? "allowed" : "available");
    error_set(error, ERROR_REFUSED, "cannot use the congestion control '%s': %s. Choose from: %s.",
              name, forbidden ? "only root may choose it" : "the kernel does not have it",
              choices ? choices : "reno");
    free(choices);
    return -1;
}

void socket_abort(int fd)
{
    if (fd < 0)
        return;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
}

void socket_abort_all(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        socket_abort(fds[i]);
        fds[i] = -1;
    }
}

int socket_allow(size_t count, struct error *error)
{
    const rlim_t wanted = count + SPARE_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted)
        return 0;
    const rlim_t hard = limit.rlim_max;
    limit = (struct rlimit){wanted, MAX(wanted, hard)};
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        return 0;
    return REFUSE(error,
                  "cannot open %zu connections: the limit on open files is %ju. Raise `ulimit -n` "
                  "to %ju, or use fewer.",
                  count, (uintmax_t)hard, (uintmax_t)wanted);
}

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
    return close_keeping_errno(fd);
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
