#include "jobs/serve/sessions.h"

#include "base/clock.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/echo.h"
#include "wire/session_state.h"

#include <stdio.h>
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
    table->notices = child_shared_memory(NOTICES_BYTES, error);
    return table->notices ? 0 : -1;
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

struct opening {
    struct session_table *table;
    const struct session_process *process;
    const struct service *service;
    const struct caller *caller;
};

static void serve(void *context, int arrivals)
{
    const struct opening *opening = context;
    struct session_table *table = opening->table;
    const struct session_process *process = opening->process;
    const int fd = opening->caller->fd;
    caller_answer(opening->caller, REPLY_ACCEPTED);
    table->leave_listener(table->context, fd);
    for (size_t i = 0; i < SERVER_MAX_SESSIONS; i++)
        if (table->processes[i].pid)
            close(table->processes[i].arrivals);
    all_notices = table->notices;
    own_notice = notice_of(table, process);

    struct session *session =
        session_new(fd, arrivals, &process->credentials, (struct address_text){"the client"});
    struct error error;
    if (opening->service->handle(session, table->settings, &error) < 0) {
        server_run_ended(error.message);
        session_send_error(session, &error);
    }
    session_close(session);
}

static int launch(struct session_table *table, struct session_process *process,
                  const struct service *service, const struct caller *caller)
{
    *process = (struct session_process){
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
    struct opening opening = {table, process, service, caller};
    const pid_t pid = child_start(serve, &opening, &process->arrivals, &(struct error){0});
    if (pid < 0) {
        notice->loading = false;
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
