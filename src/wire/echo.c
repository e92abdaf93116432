#include "wire/echo.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define FINISHED 0

struct echo {
    struct session *session;
    int fd;
    uint64_t pings;
};

int64_t echo_exchange(int fd, uint64_t number, double seconds)
{
    const uint64_t start_ns = clock_ns();
    const uint64_t deadline_ns = start_ns + ns_of(seconds);
    const uint64_t lost_ns = deadline_ns + ns_of(SILENCE_SECONDS);
    if (socket_write(fd, &number, sizeof number, lost_ns) < 0)
        return -1;
    // Late answers to earlier pings come first.
    for (uint64_t answer = ~number; answer != number;) {
        if (socket_wait(fd, POLLIN, deadline_ns) < 0)
            return 0;
        if (socket_read(fd, &answer, sizeof answer, lost_ns) < 0)
            return -1;
    }
    return (int64_t)MAX(clock_ns() - start_ns, 1);
}

int echo_finish(int fd)
{
    const int64_t answered = echo_exchange(fd, FINISHED, SILENCE_SECONDS);
    if (answered == 0)
        errno = ETIMEDOUT;
    return answered > 0 ? 0 : -1;
}

int echo_answer(int fd, double idle_seconds)
{
    for (uint64_t number = ~(uint64_t)FINISHED; number != FINISHED;) {
        const uint64_t deadline_ns = clock_ns() + ns_of(idle_seconds);
        if (socket_wait(fd, POLLIN, deadline_ns) < 0 ||
            socket_read(fd, &number, sizeof number, deadline_ns) < 0 ||
            socket_write(fd, &number, sizeof number, deadline_ns) < 0)
            return -1;
    }
    return 0;
}

struct echo *echo_open(const struct address *address, const struct token *token,
                       struct error *error)
{
    struct echo *echo = alloc_zeroed(1, sizeof *echo);
    echo->fd = -1;
    echo->session = session_open(address, token, "echo", error);
    if (!echo->session ||
        session_attach(echo->session, SOCK_STREAM, NULL, &echo->fd, 1, error) < 0) {
        echo_close(echo);
        return NULL;
    }
    socket_watch(echo->fd);
    return echo;
}

int64_t echo_ping(struct echo *echo, double seconds, struct error *error)
{
    const int64_t round_trip_ns = echo_exchange(echo->fd, ++echo->pings, seconds);
    if (round_trip_ns < 0)
        return FAIL(error, "lost %s: %s.", session_peer(echo->session), strerror(errno));
    return round_trip_ns;
}

void echo_close(struct echo *echo)
{
    if (!echo)
        return;
    socket_abort(echo->fd);
    session_close(echo->session);
    free(echo);
}
