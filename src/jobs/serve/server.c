#include "jobs/serve/server.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/echo.h"
#include "wire/session_state.h"
#include "wire/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Connections that have not proved themselves. When it is full, the oldest makes room.
#define MAX_CALLERS 512
#define ARRIVALS_PER_TURN 64
#define TURN_MS 250
#define LISTENERS 2
// For connecting, waiting for other hosts, and reporting.
#define SPARE_SECONDS 300.0
#define NOTICES_BYTES (SERVER_MAX_SESSIONS * sizeof(struct notice))

// What a session's process tells the listener and the other sessions, in shared memory.
struct notice {
    atomic_bool loading;
    char summary[sizeof((struct error *)0)->message];
};

// A pid of 0 is a free place.
struct session_process {
    pid_t pid;
    int arrivals; // carries data connections to it, and hangs up when it ends
    uint64_t deadline_ns, datagrams;
    struct credentials credentials;
    struct endpoint local, client;
};

struct server {
    struct server_settings settings;
    struct listener listener;
    struct session_process processes[SERVER_MAX_SESSIONS];
    struct notice *notices; // one for each of those
    size_t caller_count;
    struct caller callers[MAX_CALLERS]; // oldest first
    uint64_t complained_ns;
};

// Set in a session's process only.
static struct notice *all_notices, *own_notice;

static int echo_session(struct session *session, const struct server_settings *settings,
                        struct error *error)
{
    (void)settings;
    int fd;
    // A client that only checks its token leaves at once, which is not worth a line in the log.
    if (session_accept(session, &fd, 1, error) < 0)
        return session_lost(session) ? 0 : -1;
    socket_watch(fd);
    echo_answer(fd, ECHO_IDLE_SECONDS);
    socket_abort(fd);
    return 0;
}

static const struct service {
    const char *name;
    session_handler *handle;
    bool loads; // counts as a run, and is bound by the limit on time
} services[] = {
    {"net", net_session, true},
    {"ingest", ingest_session, true},
    {"echo", echo_session, false},
};

unsigned server_other_runs(void)
{
    unsigned count = 0;
    for (size_t i = 0; all_notices && i < SERVER_MAX_SESSIONS; i++)
        count += &all_notices[i] != own_notice && all_notices[i].loading;
    return count;
}

void server_run_ended(const char *summary, ...)
{
    if (!own_notice)
        return;
    own_notice->loading = false;
    va_list arguments;
    va_start(arguments, summary);
    vsnprintf(own_notice->summary, sizeof own_notice->summary, summary, arguments);
    va_end(arguments);
}

static void server_log(const struct server *server, const struct endpoint *client,
                       const char *event)
{
    if (!server->settings.log)
        return;
    char *line = text_format("%s: %s", endpoint_address(client).host, event);
    server->settings.log(line);
    free(line);
}

static void leave_listener(const struct server *server, int keep_fd)
{
    listener_close(&server->listener);
    for (size_t i = 0; i < server->caller_count; i++)
        if (server->callers[i].fd >= 0 && server->callers[i].fd != keep_fd)
            close(server->callers[i].fd);
}

struct opening {
    struct server *server;
    const struct session_process *process;
    const struct service *service;
    const struct caller *caller;
};

static void serve(void *context, int arrivals)
{
    const struct opening *opening = context;
    struct server *server = opening->server;
    const struct session_process *process = opening->process;
    const int fd = opening->caller->fd;
    caller_answer(opening->caller, REPLY_ACCEPTED);
    leave_listener(server, fd);
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (server->processes[i].pid)
            close(server->processes[i].arrivals);
    all_notices = server->notices;
    own_notice = &server->notices[process - server->processes];

    struct session *session =
        session_new(fd, arrivals, &process->credentials, (struct address_text){"the client"});
    struct error error;
    if (opening->service->handle(session, &server->settings, &error) < 0) {
        server_run_ended("%s", error.message);
        session_send_error(session, &error);
    }
    session_close(session);
}

static int launch(struct server *server, struct session_process *process,
                  const struct service *service, const struct caller *caller)
{
    *process = (struct session_process){
        .deadline_ns = service->loads
                           ? clock_ns() + ns_of(server->settings.most_seconds + SPARE_SECONDS)
                           : UINT64_MAX,
        .credentials = caller->credentials,
        .local = endpoint_local(caller->fd),
        .client = endpoint_remote(caller->fd),
    };
    struct notice *notice = &server->notices[process - server->processes];
    notice->summary[0] = '\0';
    notice->loading = service->loads;
    struct opening opening = {server, process, service, caller};
    const pid_t pid = child_start(serve, &opening, &process->arrivals, &(struct error){0});
    if (pid < 0) {
        notice->loading = false;
        return -1;
    }
    process->pid = pid;
    return 0;
}

// Answers a caller that has proved the token, and starts its session if there is room.
static void start_session(struct server *server, const struct caller *caller)
{
    const struct service *service = NULL;
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (text_equal(services[i].name, caller->said.hello.service))
            service = &services[i];
    if (!service) {
        caller_answer(caller, REPLY_NO_SERVICE);
        return;
    }
    size_t place = 0;
    while (place < SERVER_MAX_SESSIONS && server->processes[place].pid)
        place++;
    if (place == SERVER_MAX_SESSIONS ||
        launch(server, &server->processes[place], service, caller) < 0) {
        const struct endpoint client = endpoint_remote(caller->fd);
        server_log(server, &client, "turned away: no room for another session.");
        caller_answer(caller, REPLY_BUSY);
    }
}

// The session that a data connection has proved that it belongs to, or NULL.
static struct session_process *find_session(struct server *server, const struct hello *hello)
{
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++) {
        struct session_process *process = &server->processes[i];
        if (process->pid && data_hello_is_genuine(&process->credentials, hello))
            return process;
    }
    return NULL;
}

// Ends the process if it has not ended, logs its outcome, and frees its place.
static void end_session(struct server *server, struct session_process *process)
{
    struct notice *notice = &server->notices[process - server->processes];
    child_end(process->pid);
    close(process->arrivals);
    notice->loading = false;
    notice->summary[sizeof notice->summary - 1] = '\0';
    if (clock_ns() >= process->deadline_ns)
        server_log(server, &process->client, "ended: it ran past the limit on time.");
    else if (notice->summary[0])
        server_log(server, &process->client, notice->summary);
    process->pid = 0;
}

struct server *server_open(const struct server_settings *settings, struct error *error)
{
    struct server *server = alloc_zeroed(1, sizeof *server);
    server->settings = *settings;
    if (settings->most_seconds <= 0)
        server->settings.most_seconds = SERVER_MAX_SECONDS;
    struct error ignored; // with fewer descriptors, callers make room sooner
    socket_allow(MAX_CALLERS + SERVER_MAX_SESSIONS, &ignored);
    server->notices = child_shared_memory(NOTICES_BYTES, error);
    if (server->notices && listener_open(&server->listener, &settings->listen, error) == 0)
        return server;
    if (server->notices)
        munmap(server->notices, NOTICES_BYTES);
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
    leave_listener(server, -1);
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (server->processes[i].pid)
            end_session(server, &server->processes[i]);
    munmap(server->notices, NOTICES_BYTES);
    free(server);
}

// At most one line a second, so that strangers cannot fill the log.
static void complain(struct server *server, const struct caller *caller, const char *event)
{
    if (seconds_since(server->complained_ns) < 1)
        return;
    server->complained_ns = clock_ns();
    const struct endpoint client = endpoint_remote(caller->fd);
    server_log(server, &client, event);
}

static void hear_caller(struct server *server, struct caller *caller)
{
    const struct session_process *process;
    switch (caller_advance(caller, &server->settings.token)) {
    case CALLER_PENDING:
        return;
    case CALLER_CONTROL:
        start_session(server, caller);
        break;
    case CALLER_DATA:
        process = find_session(server, &caller->said.hello);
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
        struct session_process *process = find_session(server, &hello);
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
    struct session_process *processes = server->processes;
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        sessions[i] = (struct pollfd){processes[i].pid ? processes[i].arrivals : -1, POLLIN, 0};
    for (size_t i = 0; i < server->caller_count; i++)
        callers[i] = (struct pollfd){server->callers[i].fd, POLLIN, 0};
    if (poll(watched, (nfds_t)(callers - watched) + server->caller_count, TURN_MS) < 0)
        return errno == EINTR ? 0 : FAIL(error, "cannot wait for clients: %s.", strerror(errno));

    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (processes[i].pid && (sessions[i].revents || clock_ns() >= processes[i].deadline_ns))
            end_session(server, &processes[i]);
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
