// The agent only passes messages on. Commands run in a child, so that it can always answer, and
// always notice that the coordinator has gone.
#include "jobs/hosts/agent.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "jobs/hosts/line.h"
#include "model/machine.h"
#include "process/child.h"
#include "run/budget.h"
#include "run/window.h"
#include "wire/token.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURN_MS 100
#define TASK_TURN_MS 50
#define STOPPING_SECONDS 1.5
#define TIDYING_SECONDS 1.0

struct agent {
    agent_runner *runner;
    struct line coordinator, task;
    pid_t task_pid, server_pid;
    uint64_t heard_ns;
};

struct task {
    agent_runner *runner;
    struct agent_request *request;
    struct line line;
    struct agent_note *ending;
};

static void flush(struct line *line)
{
    while (!line_flush(line))
        poll(&(struct pollfd){line->output, POLLOUT, 0}, 1, TASK_TURN_MS);
}

static void wait_at_gate(const struct measurement *measurement, void *context)
{
    (void)measurement;
    struct task *task = context;
    struct message message;
    line_send(&task->line, "waiting", "{}");
    while (!line_next(&task->line, &message)) {
        poll(&(struct pollfd){task->line.input, POLLIN, 0}, 1, TASK_TURN_MS);
        if (interrupt_signal() || !line_read(&task->line))
            return;
    }
    struct agent_note *go = message_object(&message, &agent_note_schema);
    const uint64_t start_ns = go && known(go->at) ? ns_of(go->at) : clock_ns();
    schema_free(&agent_note_schema, go);
    while (clock_ns() < start_ns && !interrupt_signal())
        clock_sleep_until(start_ns);
    if (!interrupt_signal())
        LIST_PUSH(task->ending->delays, seconds_since(start_ns));
}

// The files have no names, so nothing is left of them.
static int unpack_request(struct agent_request *request, struct error *error)
{
    FOR_EACH (word, request->words)
        word_unpack(word);
    FOR_EACH (alias, request->aliases) {
        if (!alias->used || !alias->shown)
            return REFUSE(error, "cannot take the request: it is malformed.");
        if (!alias->content)
            continue;
        const int fd = memfd_create("ioceil", MFD_CLOEXEC);
        if (fd < 0 || file_write_all(fd, alias->content, strlen(alias->content)) < 0)
            return REFUSE(error, "cannot take a copy of %s: %s.", alias->shown, strerror(errno));
        char *path = text_format("/proc/self/fd/%d", fd);
        for (size_t i = 0; i < request->words.count; i++)
            text_replace(&request->words.items[i], alias->used, path);
        free(alias->used);
        alias->used = path;
    }
    setenv(TOKEN_VARIABLE, request->token ? request->token : "", 1);
    return request->words.count ? 0 : REFUSE(error, "cannot take the request: it is empty.");
}

// One address can be the start or the end of another, so the longest go first.
static int by_falling_length(const void *a, const void *b)
{
    return (int)strlen((*(struct agent_alias *const *)b)->used) -
           (int)strlen((*(struct agent_alias *const *)a)->used);
}

static void show_aliases(char **text, const struct field *field, void *context)
{
    const struct agent_request *request = context;
    if (field && field->privacy == PRIVATE_NOT)
        return;
    FOR_EACH (alias, request->aliases)
        text_replace(text, alias->used, alias->shown);
}

// Citations of what is dropped would be wrong once the rest is renumbered.
static void abridge(struct result *result)
{
    schema_free_list(&machine_schema, &result->machines);
    size_t kept = 0;
    for (size_t i = 0; i < result->measurements.count; i++) {
        struct measurement *measurement = result->measurements.items[i];
        if (measurement->scope == SCOPE_TOTAL)
            result->measurements.items[kept++] = measurement;
        else
            schema_free(&measurement_schema, measurement);
    }
    result->measurements.count = kept;
    FOR_EACH (finding, result->findings)
        text_list_free(&finding->measurements);
}

static void send_result(struct agent_request *request, struct result *result, struct line *line)
{
    if (request->brief)
        abridge(result);
    schema_visit_texts(&result_schema, result, show_aliases, request);
    line_send_object(line, "result", &result_schema, result);
}

// The body of the process that carries out one request. The channel leads to the agent.
static void run_task(void *context, int channel)
{
    struct task *task = context;
    struct agent_request *request = task->request;
    line_open(&task->line, channel, channel);
    task->ending = schema_new(&agent_note_schema);
    struct error error;
    interrupt_catch();
    budget_share_among((unsigned)MAX(request->hosts, 1));
    window_set_gate(wait_at_gate, task);
    if (unpack_request(request, &error) < 0) {
        task->ending->trouble = text_copy(error.message);
    } else {
        if (request->aliases.count > 1)
            qsort((void *)request->aliases.items, request->aliases.count, sizeof(void *),
                  by_falling_length);
        if (request->gate_first)
            wait_at_gate(NULL, task);
        struct result *result = result_new(request->words.items[0]);
        if (task->runner(request, result, &error) < 0) {
            task->ending->trouble = text_copy(error.message);
            show_aliases(&task->ending->trouble, NULL, request);
        } else {
            send_result(request, result, &task->line);
        }
        result_free(result);
    }
    line_send_object(&task->line, "ended", &agent_note_schema, task->ending);
    schema_free(&agent_note_schema, task->ending);
    flush(&task->line);
}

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

static void start_task(struct agent *agent, const struct message *message)
{
    struct agent_request *request = message_object(message, &agent_request_schema);
    struct error error;
    int channel;
    pid_t pid = -1;
    if (!request || agent->task_pid)
        error_set(&error, ERROR_UNFINISHED, "%s.", request ? "too busy" : "it is malformed");
    else
        pid = child_start(run_task, &(struct task){agent->runner, request}, &channel, &error);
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
