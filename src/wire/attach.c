// Data connections: opened by the client, checked by the listener, and passed to their session.
#include "wire/session_state.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

// Opened at once. It stays within the listener's backlog and its table of callers.
#define BATCH 64
#define RESEND_NS (100 * NS_PER_MS)
#define GLANCE_NS (50 * NS_PER_MS)

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int abandon(int *fds, size_t count)
{
    socket_abort_all(fds, count);
    return -1;
}

static int fail_to_attach(struct session *session, struct error *error)
{
    const int number = errno;
    if (session_read(session, error) < 0)
        return -1;
    return FAIL(error,
                "cannot open a data connection to %s: %s. Check for a firewall or a limit on "
                "connections between the hosts.",
                session->peer.text, strerror(number));
}

static int attach_batch(struct session *session, const char *congestion, int *fds, size_t count)
{
    const uint64_t deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS);
    struct proof answers[BATCH];
    for (size_t i = 0; i < count; i++) {
        fds[i] = socket_start_beside(session->fd, SOCK_STREAM, congestion);
        if (fds[i] < 0)
            return -1;
    }
    for (size_t i = 0; i < count; i++) {
        const struct hello hello =
            data_hello_make(&session->credentials, HELLO_STREAM, session->streams_attached++);
        answers[i] = data_hello_answer(&session->credentials, &hello);
        if (socket_write(fds[i], &hello, sizeof hello, deadline_ns) < 0)
            return -1;
    }
    for (size_t i = 0; i < count; i++) {
        struct proof answer;
        if (socket_read(fds[i], &answer, sizeof answer, deadline_ns) < 0)
            return -1;
        if (!proof_equal(&answer, &answers[i])) {
            errno = EPROTO;
            return -1;
        }
    }
    return 0;
}

// Hellos are sent until the server says, on the control connection, that it has them all.
static int attach_datagrams(struct session *session, int *fds, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        fds[i] = socket_start_beside(session->fd, SOCK_DGRAM, NULL);
        if (fds[i] < 0)
            return fail_to_attach(session, error);
    }
    const uint64_t deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS);
    while (!session_waiting(session)) {
        for (size_t i = 0; i < count; i++) {
            const struct hello hello = data_hello_make(&session->credentials, HELLO_DATAGRAM,
                                                       session->datagrams_attached + i);
            send(fds[i], &hello, sizeof hello, 0);
        }
        socket_wait(session->fd, POLLIN, clock_ns() + RESEND_NS);
        if (session_read(session, error) < 0)
            return -1;
        if (clock_ns() > deadline_ns)
            return FAIL(error,
                        "cannot reach %s by UDP: no datagram arrived in %g s. Check that firewalls "
                        "allow UDP on that port too.",
                        session->peer.text, CONNECT_SECONDS);
    }
    session->datagrams_attached += count;
    return session_receive(session, "attached", NULL, NULL, 0, error);
}

int session_attach(struct session *session, int type, const char *congestion, int *fds,
                   size_t count, struct error *error)
{
    memset(fds, -1, count * sizeof *fds);
    if (socket_allow(count, error) < 0)
        return -1;
    if (type == SOCK_DGRAM)
        return attach_datagrams(session, fds, count, error) < 0 ? abandon(fds, count) : 0;
    for (size_t done = 0; done < count; done += BATCH) {
        if (attach_batch(session, congestion, fds + done, MIN(BATCH, count - done)) < 0) {
            (void)fail_to_attach(session, error);
            return abandon(fds, count);
        }
    }
    return 0;
}

int session_pass_connection(int arrivals, int fd, const struct hello *hello)
{
    union descriptor_space space = {.header = {.cmsg_len = CMSG_LEN(sizeof fd),
                                               .cmsg_level = SOL_SOCKET,
                                               .cmsg_type = SCM_RIGHTS}};
    memcpy(space.bytes + CMSG_LEN(0), &fd, sizeof fd);
    const struct msghdr message = {.msg_iov = &(struct iovec){(void *)hello, sizeof *hello},
                                   .msg_iovlen = 1,
                                   .msg_control = &space,
                                   .msg_controllen = sizeof space};
    return sendmsg(arrivals, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

static int take_connection(int arrivals, struct hello *hello)
{
    union descriptor_space space = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){hello, sizeof *hello},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = sizeof space};
    int fd = -1;
    if (recvmsg(arrivals, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == sizeof *hello &&
        message.msg_controllen > 0)
        memcpy(&fd, space.bytes + CMSG_LEN(0), sizeof fd);
    return fd;
}

// Puts a connection in its place, unless that is taken or belongs to another call.
static bool place_connection(struct session *session, int fd, const struct hello *hello, int *fds,
                             size_t count)
{
    const bool stream = hello->preamble.code == HELLO_STREAM;
    const uint64_t place = data_hello_index(hello) -
                           (stream ? session->streams_attached : session->datagrams_attached);
    const struct proof answer = data_hello_answer(&session->credentials, hello);
    if (place >= count || fds[place] >= 0 ||
        (stream && socket_write(fd, &answer, sizeof answer, clock_ns()) < 0)) {
        socket_abort(fd);
        return false;
    }
    fds[place] = fd;
    return true;
}

int session_accept(struct session *session, int *fds, size_t count, struct error *error)
{
    memset(fds, -1, count * sizeof *fds);
    if (socket_allow(count, error) < 0)
        return -1;
    struct hello hello = {0};
    uint64_t progress_ns = clock_ns();
    for (size_t placed = 0; placed < count;) {
        const int fd = take_connection(session->arrivals, &hello);
        if (fd >= 0 && place_connection(session, fd, &hello, fds, count)) {
            placed++;
            progress_ns = clock_ns();
        } else if (seconds_since(progress_ns) > SILENCE_SECONDS) {
            session_lose(session, "its data connections did not arrive", error);
            return abandon(fds, count);
        } else if (socket_wait(session->arrivals, POLLIN, clock_ns() + GLANCE_NS) < 0 &&
                   session_read(session, error) < 0) {
            return abandon(fds, count);
        }
    }
    if (hello.preamble.code != HELLO_DATAGRAM) {
        session->streams_attached += count;
        return 0;
    }
    session->datagrams_attached += count;
    return session_send(session, "attached", NULL, NULL, error) < 0 ? abandon(fds, count) : 0;
}
