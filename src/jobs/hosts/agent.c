// The agent only passes messages on. Commands run in a child, so that it can always answer, and
// always notice that the coordinator has gone.
#include "jobs/hosts/agent.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "process/child.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURN_MS 100
#define STOPPING_SECONDS 1.5
#define TIDYING_SECONDS 1.0

struct agent {
    agent_runner *runner;
    struct line coordinator, task;
    pid_t task_pid, server_pid;
    uint64_t heard_ns;
};

static void send_note(struct agent *agent, const char *type, struct agent_note *note)
{
    line_send_object(&agent->coordinator, type, &agent_note_schema, note);
    schema_free(&agent_note_schema, note);
}

static void send_failure(struct agent *agent, const char *what, const char *why)
{
    struct agent_note *note = schema_new(&agent_note_schema);
    note->trouble = text_format("%s: %s", what, why);
    send_note(agent, "failed", note);
}

static void forget_task(struct agent *agent)
{
    close(agent->task.input);
    line_free(&agent->task);
    agent->task_pid = 0;
}

struct task_start {
    agent_runner *runner;
    struct agent_request *request;
};

static void run_task(void *context, int channel)
{
    const struct task_start *start = context;
    struct line line;
    line_open(&line, channel, channel);
    agent_task_run(start->runner, start->request, &line);
}

static void start_task(struct agent *agent, const struct message *message)
{
    struct agent_request *request = message_object(message, &agent_request_schema);
    struct error error;
    int channel;
    pid_t pid = -1;
    if (!request || agent->task_pid)
        error_set(&error, ERROR_UNFINISHED, "%s.", request ? "too busy" : "it is malformed");
    else
        pid = child_start(run_task, &(struct task_start){agent->runner, request}, &channel, &error);
    if (pid < 0) {
        send_failure(agent, "cannot take the request", error.message);
    } else {
        agent->task_pid = pid;
        line_open(&agent->task, channel, channel);
    }
    schema_free(&agent_request_schema, request);
}

static void answer_ping(struct agent *agent, const struct message *message)
{
    struct agent_note *note = message_object(message, &agent_note_schema);
    if (!note)
        return;
    const uint64_t now_ns = clock_ns();
    note->at = seconds_of(now_ns);
    note->epoch = clock_epoch_at(now_ns);
    send_note(agent, "pong", note);
}

static void start_server(struct agent *agent, const struct message *message)
{
    struct agent_service *service = message_object(message, &agent_service_schema);
    struct agent_note *reply = schema_new(&agent_note_schema);
    if (service && service->name && service->token && agent->server_pid <= 0)
        agent->server_pid = agent_serve(service, reply);
    send_note(agent, "serving", reply);
    schema_free(&agent_service_schema, service);
}

static bool hear_coordinator(struct agent *agent)
{
    const bool open = line_read(&agent->coordinator);
    for (struct message message; line_next(&agent->coordinator, &message);) {
        if (text_equal(message.type, "ping"))
            answer_ping(agent, &message);
        else if (text_equal(message.type, "serve"))
            start_server(agent, &message);
        else if (text_equal(message.type, "run"))
            start_task(agent, &message);
        else if (text_equal(message.type, "go") && agent->task_pid)
            line_send(&agent->task, message.type, message.body);
        else if (text_equal(message.type, "stop") && agent->task_pid)
            kill(agent->task_pid, SIGTERM);
    }
    agent->heard_ns = clock_ns();
    return open;
}

static void hear_task(struct agent *agent)
{
    const bool open = line_read(&agent->task);
    bool ended = false;
    for (struct message message; line_next(&agent->task, &message);) {
        line_send(&agent->coordinator, message.type, message.body);
        ended |= text_equal(message.type, "ended");
    }
    if (!open && !ended)
        send_failure(agent, "its process was killed", "check `dmesg` there.");
    if (!open || ended)
        forget_task(agent);
}

// A stuck worker keeps a dead task's socket open, so its end must be made to show.
static bool reap(struct agent *agent)
{
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0) {
        if (pid == agent->task_pid)
            shutdown(agent->task.input, SHUT_RD);
        if (pid == agent->server_pid)
            agent->server_pid = 0;
    }
    return pid < 0;
}

static bool take_turn(struct agent *agent)
{
    const bool flushed = line_flush(&agent->coordinator);
    struct pollfd watched[] = {
        {STDIN_FILENO, POLLIN, 0},
        {agent->task_pid ? agent->task.input : -1, POLLIN, 0},
        {flushed ? -1 : STDOUT_FILENO, POLLOUT, 0},
    };
    poll(watched, COUNT_OF(watched), agent->task_pid ? TURN_MS : 5 * TURN_MS);
    if (watched[1].revents)
        hear_task(agent);
    if (watched[0].revents && !hear_coordinator(agent))
        return false;
    reap(agent);
    return !interrupt_signal() && seconds_since(agent->heard_ns) < AGENT_PATIENCE_SECONDS;
}

// Orphans come to us, so this also waits for those that are removing files.
static void clean_up(struct agent *agent)
{
    const pid_t task = agent->task_pid;
    if (agent->server_pid > 0)
        child_end(agent->server_pid);
    if (task) {
        kill(task, SIGTERM);
        forget_task(agent);
        if (!child_wait(task, STOPPING_SECONDS))
            child_end(task);
    }
    const uint64_t began_ns = clock_ns();
    while (!reap(agent) && seconds_since(began_ns) < TIDYING_SECONDS)
        clock_sleep_until(clock_ns() + 5 * NS_PER_MS);
}

void agent_run(agent_runner *runner)
{
    struct agent agent = {.runner = runner, .heard_ns = clock_ns()};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // Under a launcher on the coordinator's own machine, Ctrl-C is still the coordinator's.
    signal(SIGINT, SIG_IGN);
    line_open(&agent.coordinator, STDIN_FILENO, STDOUT_FILENO);
    struct agent_note *hello = schema_new(&agent_note_schema);
    hello->protocol = AGENT_PROTOCOL;
    hello->version = text_copy(IOCEIL_VERSION);
    send_note(&agent, "hello", hello);
    while (take_turn(&agent))
        continue;
    clean_up(&agent);
    line_free(&agent.coordinator);
}
