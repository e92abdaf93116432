#include "jobs/serve/sessions.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/echo.h"
#include "wire/session_state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// For connecting, waiting for other hosts, and reporting.
#define SPARE_SECONDS 300.0
#define NOTICES_BYTES (SERVER_MAX_SESSIONS * sizeof(struct notice))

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

void server_run_ended(const char *summary)
{
    if (!own_notice)
        return;
    own_notice->loading = false;
    if (summary)
        snprintf(own_notice->summary, sizeof own_notice->summary, "%s", summary);
}

void server_log(const struct server_settings *settings, const struct endpoint *client,
                const char *event)
{
    if (!settings->log)
        return;
    char *line = text_format("%s: %s", endpoint_address(client).host, event);
    settings->log(line);
    free(line);
}

int sessions_open(struct session_table *table, struct error *error)
{
    void *memory =
        mmap(NULL, NOTICES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return FAIL(error, "cannot start the server: %s.", strerror(errno));
    table->notices = memory;
    return 0;
}

void sessions_close(struct session_table *table)
{
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (table->processes[i].pid)
            sessions_end(table, &table->processes[i]);
    if (table->notices)
        munmap(table->notices, NOTICES_BYTES);
}

static struct notice *notice_of(struct session_table *table, const struct session_process *process)
{
    return &table->notices[process - table->processes];
}

static _Noreturn void serve(struct session_table *table, const struct session_process *process,
                            const struct service *service, int fd, int arrivals)
{
    table->leave_listener(table->context, fd);
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (table->processes[i].pid || &table->processes[i] == process)
            close(table->processes[i].arrivals);
    all_notices = table->notices;
    own_notice = notice_of(table, process);

    struct session *session =
        session_new(fd, arrivals, &process->credentials, (struct address_text){"the client"});
    struct error error;
    if (service->handle(session, table->settings, &error) < 0) {
        server_run_ended(error.message);
        session_send_error(session, &error);
    }
    session_close(session);
    _exit(0);
}

static int launch(struct session_table *table, struct session_process *process,
                  const struct service *service, const struct caller *caller)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0)
        return -1;
    *process = (struct session_process){
        .arrivals = channel[0],
        .deadline_ns = service->loads
                           ? clock_ns() + ns_of(table->settings->most_seconds + SPARE_SECONDS)
                           : UINT64_MAX,
        .credentials = caller->credentials,
        .local = endpoint_local(caller->fd),
        .client = endpoint_remote(caller->fd),
    };
    struct notice *notice = notice_of(table, process);
    notice->summary[0] = '\0';
    notice->loading = service->loads;
    const pid_t pid = child_fork();
    if (pid == 0) {
        caller_answer(caller, REPLY_ACCEPTED);
        serve(table, process, service, caller->fd, channel[1]);
    }
    close(channel[1]);
    if (pid < 0) {
        notice->loading = false;
        close(channel[0]);
        return -1;
    }
    process->pid = pid;
    return 0;
}

void sessions_start(struct session_table *table, const struct caller *caller)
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
    while (place < SERVER_MAX_SESSIONS && table->processes[place].pid)
        place++;
    if (place == SERVER_MAX_SESSIONS ||
        launch(table, &table->processes[place], service, caller) < 0) {
        const struct endpoint client = endpoint_remote(caller->fd);
        server_log(table->settings, &client, "turned away: no room for another session.");
        caller_answer(caller, REPLY_BUSY);
    }
}

struct session_process *sessions_find(struct session_table *table, const struct hello *hello)
{
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++) {
        struct session_process *process = &table->processes[i];
        if (process->pid && data_hello_is_genuine(&process->credentials, hello))
            return process;
    }
    return NULL;
}

void sessions_end(struct session_table *table, struct session_process *process)
{
    struct notice *notice = notice_of(table, process);
    child_end(process->pid);
    close(process->arrivals);
    notice->loading = false;
    notice->summary[sizeof notice->summary - 1] = '\0';
    if (clock_ns() >= process->deadline_ns)
        server_log(table->settings, &process->client, "ended: it ran past the limit on time.");
    else if (notice->summary[0])
        server_log(table->settings, &process->client, notice->summary);
    process->pid = 0;
}
