#include "jobs/serve/sessions.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "process/child.h"
#include "wire/session_state.h"
#include "wire/socket.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

// Connections that have not proved themselves. When it is full, the oldest makes room.
#define MAX_CALLERS 512
#define ARRIVALS_PER_TURN 64
#define TURN_MS 250
#define LISTENERS 2

struct server {
    struct server_settings settings;
    struct listener listener;
    struct session_table sessions;
    size_t caller_count;
    struct caller callers[MAX_CALLERS]; // oldest first
    uint64_t complained_ns;
};

static void leave_listener(void *context, int keep_fd)
{
    const struct server *server = context;
    listener_close(&server->listener);
    for (size_t i = 0; i < server->caller_count; i++)
        if (server->callers[i].fd >= 0 && server->callers[i].fd != keep_fd)
            close(server->callers[i].fd);
}

struct server *server_open(const struct server_settings *settings, struct error *error)
{
    struct server *server = alloc_zeroed(1, sizeof *server);
    server->settings = *settings;
    if (settings->most_seconds <= 0)
        server->settings.most_seconds = SERVER_MAX_SECONDS;
    server->sessions.settings = &server->settings;
    server->sessions.leave_listener = leave_listener;
    server->sessions.context = server;
    struct error ignored; // with fewer descriptors, callers make room sooner
    socket_allow(MAX_CALLERS + SERVER_MAX_SESSIONS, &ignored);
    if (sessions_open(&server->sessions, error) == 0 &&
        listener_open(&server->listener, &settings->listen, error) == 0)
        return server;
    sessions_close(&server->sessions);
    free(server);
    return NULL;
}

struct address server_address(const struct server *server)
{
    const struct endpoint bound = endpoint_local(server->listener.stream);
    return endpoint_address(&bound);
}

void server_close(struct server *server)
{
    if (!server)
        return;
    leave_listener(server, -1);
    sessions_close(&server->sessions);
    free(server);
}

// At most one line a second, so that strangers cannot fill the log.
static void complain(struct server *server, const struct caller *caller, const char *event)
{
    if (seconds_since(server->complained_ns) < 1)
        return;
    server->complained_ns = clock_ns();
    const struct endpoint client = endpoint_remote(caller->fd);
    server_log(&server->settings, &client, event);
}

static void hear_caller(struct server *server, struct caller *caller)
{
    const struct session_process *process;
    switch (caller_advance(caller, &server->settings.token)) {
    case CALLER_PENDING:
        return;
    case CALLER_CONTROL:
        sessions_start(&server->sessions, caller);
        break;
    case CALLER_DATA:
        process = sessions_find(&server->sessions, &caller->said.hello);
        if (process)
            session_pass_connection(process->arrivals, caller->fd, &caller->said.hello);
        break;
    case CALLER_STRANGER:
        complain(server, caller, "turned away: it does not speak this version of the protocol.");
        break;
    case CALLER_WRONG_TOKEN:
        complain(server, caller, "turned away: wrong token.");
        break;
    case CALLER_GONE:
        break;
    }
    close(caller->fd);
    caller->fd = -1;
}

// Drops those that are done or out of time.
static void tidy_callers(struct server *server)
{
    const uint64_t now_ns = clock_ns();
    size_t kept = 0;
    for (size_t i = 0; i < server->caller_count; i++) {
        const struct caller *caller = &server->callers[i];
        if (caller->fd >= 0 && now_ns < caller->deadline_ns)
            server->callers[kept++] = *caller;
        else
            socket_abort(caller->fd);
    }
    server->caller_count = kept;
}

static void evict_oldest_caller(struct server *server)
{
    server->callers[0].deadline_ns = 0;
    tidy_callers(server);
}

static void accept_callers(struct server *server)
{
    for (unsigned i = 0; i < ARRIVALS_PER_TURN; i++) {
        const int fd = accept4(server->listener.stream, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        const bool crowded = fd < 0 && (errno == EMFILE || errno == ENFILE);
        if (crowded && server->caller_count == 0)
            clock_sleep_until(clock_ns() + TURN_MS * NS_PER_MS);
        if (crowded || (fd >= 0 && server->caller_count == MAX_CALLERS))
            evict_oldest_caller(server);
        if (fd < 0)
            return;
        server->callers[server->caller_count++] =
            (struct caller){.fd = fd, .deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS)};
    }
}

// Nothing is ever sent in answer to a datagram. A flow is set up only towards the host that holds
// the session's control connection, so a forged source address cannot direct it at another.
static void hear_datagrams(struct server *server)
{
    for (unsigned i = 0; i < ARRIVALS_PER_TURN; i++) {
        struct hello hello;
        struct endpoint source = {.six = {0}, .length = sizeof source.six};
        const ssize_t length = recvfrom(server->listener.datagram, &hello, sizeof hello, MSG_TRUNC,
                                        &source.any, &source.length);
        if (length < 0)
            return;
        if (length != sizeof hello || hello.preamble.code != HELLO_DATAGRAM)
            continue;
        source = endpoint_unmapped(source);
        struct session_process *process = sessions_find(&server->sessions, &hello);
        if (!process || data_hello_index(&hello) != process->datagrams ||
            !endpoint_same_host(&source, &process->client))
            continue;
        const int fd = listener_dedicate(&process->local, &source);
        if (fd < 0)
            continue;
        process->datagrams += session_pass_connection(process->arrivals, fd, &hello) == 0;
        close(fd);
    }
}

static int take_turn(struct server *server, struct error *error)
{
    struct pollfd watched[LISTENERS + SERVER_MAX_SESSIONS + MAX_CALLERS] = {
        {server->listener.stream, POLLIN, 0},
        {server->listener.datagram, POLLIN, 0},
    };
    struct pollfd *sessions = watched + LISTENERS;
    struct pollfd *callers = sessions + SERVER_MAX_SESSIONS;
    struct session_process *processes = server->sessions.processes;
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        sessions[i] = (struct pollfd){processes[i].pid ? processes[i].arrivals : -1, POLLIN, 0};
    for (size_t i = 0; i < server->caller_count; i++)
        callers[i] = (struct pollfd){server->callers[i].fd, POLLIN, 0};
    if (poll(watched, (nfds_t)(callers - watched) + server->caller_count, TURN_MS) < 0)
        return errno == EINTR ? 0 : FAIL(error, "cannot wait for clients: %s.", strerror(errno));

    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (processes[i].pid && (sessions[i].revents || clock_ns() >= processes[i].deadline_ns))
            sessions_end(&server->sessions, &processes[i]);
    for (size_t i = 0; i < server->caller_count; i++)
        if (callers[i].revents)
            hear_caller(server, &server->callers[i]);
    tidy_callers(server);
    if (watched[0].revents)
        accept_callers(server);
    if (watched[1].revents)
        hear_datagrams(server);
    return 0;
}

int server_run(struct server *server, struct error *error)
{
    while (!interrupt_signal())
        if (take_turn(server, error) < 0)
            return -1;
    return 0;
}

static void serve_in_child(void *server, int channel)
{
    (void)channel;
    server_run(server, &(struct error){0});
}

pid_t server_spawn(const struct server_settings *settings, struct address *bound,
                   struct error *error)
{
    struct server *server = server_open(settings, error);
    if (!server)
        return -1;
    *bound = server_address(server);
    const pid_t pid = child_start(serve_in_child, server, NULL, error);
    server_close(server);
    return pid;
}
