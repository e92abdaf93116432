#include "jobs/hosts/agents.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "process/child.h"
#include "wire/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_CONNECT_SECONDS 20.0
#define LAUNCHES_AT_ONCE 32
#define LOST_SECONDS (AGENT_PATIENCE_SECONDS + 1)
#define LEAVING_SECONDS 3.0
#define TURN_MS 20
#define EVENTS_PER_TURN 256

#define FIRST_CLOCK_SAMPLES 5
#define CLOCK_DRIFT 1e-4 // seconds a second, at most, between two quartz clocks

#define EXIT_WAIT_SECONDS 0.25

// As shells use them.
#define STATUS_USAGE 2
#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

size_t agents_count(const struct agents *agents, enum remote_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->remotes[i].state == state;
    return count;
}

// False at the end of the stream.
static bool remote_read_complaint(struct remote *remote)
{
    char fresh[sizeof remote->complaint];
    const ssize_t length = read(remote->process.errors, fresh, sizeof fresh - 1);
    if (length <= 0)
        return length < 0 && (errno == EAGAIN || errno == EINTR);
    const size_t held = strlen(remote->complaint);
    const size_t kept = MIN(held, sizeof fresh - 1 - (size_t)length);
    memmove(remote->complaint, remote->complaint + held - kept, kept);
    memcpy(remote->complaint + kept, fresh, (size_t)length);
    remote->complaint[kept + (size_t)length] = '\0';
    return true;
}

static void remote_hang_up(const struct agents *agents, struct remote *remote)
{
    const struct launched *process = &remote->process;
    epoll_ctl(agents->poller, EPOLL_CTL_DEL, process->output, NULL);
    epoll_ctl(agents->poller, EPOLL_CTL_DEL, process->errors, NULL);
    if (process->input >= 0)
        close(process->input);
    close(process->output);
    close(process->errors);
    if (process->pid > 0)
        child_end(process->pid);
    remote->state = REMOTE_GONE;
}

static char *advice_for(const struct agents *agents, const char *host, enum host_state state)
{
    if (state == HOST_REFUSED)
        return NULL;
    if (state == HOST_LOST)
        return text_copy("The other hosts went on without it.");
    if (state == HOST_UNREACHABLE) {
        char *words = text_join(&agents->launcher.words, " ");
        char *command = host_substitute(words, host);
        const size_t last_word = strlen(agents->launcher.script ? "sh" : AGENT_COMMAND);
        char *advice = text_format("Check that `%.*s%s` works without asking anything.",
                                   (int)(strlen(command) - last_word), command,
                                   agents->launcher.script ? "true" : "--version");
        free(command);
        free(words);
        return advice;
    }
    const bool placed = agents->remote_path && strchr(agents->remote_path, '/');
    char *path = text_as_shell_word(placed ? agents->remote_path : "/usr/local/bin/");
    char *advice = text_format("Install ioceil " IOCEIL_VERSION " there from its package, or copy "
                               "this one (`scp \"$(command -v ioceil)\" %s:%s`) if the host has "
                               "the same libraries. If it is elsewhere, give --remote-path.",
                               host, path);
    free(path);
    return advice;
}

// Ends a remote's part in the run, and names it in a failure finding.
static void agents_drop(struct agents *agents, struct remote *remote, enum host_state state,
                        const char *reason)
{
    static const char *const openings[] = {
        [HOST_UNREACHABLE] = "Cannot reach",
        [HOST_NO_BINARY] = "Cannot run ioceil on",
        [HOST_MISMATCHED] = "Cannot use the ioceil on",
        [HOST_REFUSED] = "Cannot measure on",
        [HOST_LOST] = "Lost",
    };
    char *advice = advice_for(agents, remote->name, state);
    const size_t length = strlen(reason);
    result_note(agents->result, SEVERITY_FAILURE, "peer-lost", remote->name, advice, "%s %s: %s%s",
                openings[state], remote->name, reason,
                length && strchr(".?", reason[length - 1]) ? "" : ".");
    free(advice);
    agents->result->complete = false;
    remote->record->state = state;
    remote_hang_up(agents, remote);
}

// The launcher's last line, or NULL.
static char *last_words(struct remote *remote)
{
    for (unsigned i = 0; i < 256 && remote_read_complaint(remote); i++)
        continue;
    struct text_list lines = {0};
    text_split(remote->complaint, "\r\n", &lines);
    char *last = lines.count ? text_copy(lines.items[lines.count - 1]) : NULL;
    text_list_free(&lines);
    return last;
}

// The exit status, or -1 if there is none.
static int await_exit(struct remote *remote)
{
    int status = W_EXITCODE(0, SIGKILL); // stands for an end without a status
    if (!child_wait_status(remote->process.pid, EXIT_WAIT_SECONDS, &status))
        return -1;
    remote->process.pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// kubectl and srun say in words what a shell says by its status.
static enum host_state failure_to_start(int status, const char *words)
{
    if (status == STATUS_NOT_FOUND || status == STATUS_NOT_EXECUTABLE ||
        (words && (strstr(words, "executable file not found") || strstr(words, "execve()"))))
        return HOST_NO_BINARY;
    const bool ours = words && text_starts(words, "ioceil: ");
    return status == 0 || (status == STATUS_USAGE && ours) ? HOST_MISMATCHED : HOST_UNREACHABLE;
}

static void agents_drop_ended(struct agents *agents, struct remote *remote)
{
    const int status = await_exit(remote);
    char *reason = last_words(remote);
    const bool inputless = status == 0 && remote->state == REMOTE_SYNCING;
    const enum host_state state = remote->state == REMOTE_LAUNCHED
                                      ? failure_to_start(status, reason)
                                  : inputless ? HOST_UNREACHABLE
                                              : HOST_LOST;
    if (inputless)
        text_set(&reason, "the launcher does not pass standard input on, as `ssh -n` and `kubectl "
                          "exec` without -i do not");
    else if (state == HOST_MISMATCHED && status == 0)
        text_set(&reason,
                 "it ended without answering, so it is another program, or was given no input");
    else if (state == HOST_LOST && !reason)
        reason = text_copy("its ioceil or its connection ended in the middle of the run");
    else if (!reason)
        reason = text_format("%s ended with status %d before ioceil answered",
                             agents->launcher.words.items[0], status);
    agents_drop(agents, remote, state, reason);
    free(reason);
}

static void agents_drop_silent(struct agents *agents, struct remote *remote)
{
    const bool greeted = remote->state != REMOTE_LAUNCHED;
    char *words = last_words(remote);
    char *reason =
        text_format("no answer for %s%s%s%s",
                    format_seconds(round(10 * seconds_since(remote->heard_ns)) / 10).text,
                    greeted ? "" : " (--connect-time allows more)", words ? ", after: " : "",
                    words ? words : "");
    agents_drop(agents, remote, greeted ? HOST_LOST : HOST_UNREACHABLE, reason);
    free(reason);
    free(words);
}

static void ping(struct remote *remote)
{
    struct agent_note note;
    schema_init(&agent_note_schema, &note);
    remote->pinged_ns = clock_ns();
    note.sent = seconds_of(remote->pinged_ns);
    line_send_object(&remote->line, "ping", &agent_note_schema, &note);
}

// The host read its clock at some moment of the round trip, so the shortest trip says most.
static void hear_pong(struct remote *remote, const struct agent_note *note)
{
    struct remote_clock *clock = &remote->clock;
    const double now = seconds_of(clock_ns());
    const double middle = (note->sent + now) / 2;
    const double round_trip = fmax(now - note->sent, 0);
    if (!known(middle + note->at + note->epoch))
        return;
    if (clock->samples++ == 0 ||
        round_trip < clock->round_trip + 2 * CLOCK_DRIFT * (now - clock->read_at)) {
        *clock = (struct remote_clock){note->at - middle, now, round_trip, clock->samples};
        remote->record->clock_offset_seconds = note->epoch - clock_epoch_at(ns_of(middle));
        remote->record->clock_error_seconds = round_trip / 2;
    }
    if (remote->state == REMOTE_SYNCING && clock->samples < FIRST_CLOCK_SAMPLES)
        ping(remote);
    else if (remote->state == REMOTE_SYNCING)
        remote->state = REMOTE_IDLE;
}

static void hear_hello(struct agents *agents, struct remote *remote, const struct agent_note *note)
{
    remote->record->version = text_copy(note->version);
    if (note->protocol == AGENT_PROTOCOL && text_equal(note->version, IOCEIL_VERSION)) {
        remote->state = REMOTE_SYNCING;
        remote->complaint[0] = '\0';
        ping(remote);
        return;
    }
    char *reason = text_format("it has ioceil %.40s, and this is " IOCEIL_VERSION,
                               note->version ? note->version : "of no known version");
    agents_drop(agents, remote, HOST_MISMATCHED, reason);
    free(reason);
}

static void hear_note(struct agents *agents, struct remote *remote, const char *type,
                      struct agent_note *note)
{
    if (remote->state == REMOTE_LAUNCHED) {
        if (text_equal(type, "hello"))
            hear_hello(agents, remote, note);
    } else if (note->trouble) {
        agents_drop(agents, remote, text_equal(type, "failed") ? HOST_LOST : HOST_REFUSED,
                    note->trouble);
    } else if (text_equal(type, "pong")) {
        hear_pong(remote, note);
    } else if (text_equal(type, "waiting") && remote->state == REMOTE_BUSY) {
        remote->state = REMOTE_AT_GATE;
    } else if (text_equal(type, "serving") && note->address) {
        text_set(&remote->record->address, "%s", note->address);
        remote->room_bytes = note->room_bytes;
        remote->state = REMOTE_IDLE;
    } else if (text_equal(type, "ended")) {
        FOR_EACH (delay, note->delays)
            LIST_PUSH(remote->delays, delay);
        remote->state = REMOTE_IDLE;
    }
}

static void hear_message(struct agents *agents, struct remote *remote,
                         const struct message *message)
{
    if (remote->state != REMOTE_LAUNCHED && text_equal(message->type, "result")) {
        struct error error;
        result_free(remote->result);
        remote->result = result_parse(message->body, strlen(message->body), &error);
        if (!remote->result)
            agents_drop(agents, remote, HOST_LOST, "its result was garbled on the way");
        return;
    }
    struct agent_note *note = message_object(message, &agent_note_schema);
    if (note)
        hear_note(agents, remote, message->type, note);
    schema_free(&agent_note_schema, note);
}

// Part of a long result is a sign of life, and a banner is not.
static void hear(struct agents *agents, struct remote *remote)
{
    const bool open = line_read(&remote->line);
    for (struct message message;
         remote->state != REMOTE_GONE && line_next(&remote->line, &message);)
        hear_message(agents, remote, &message);
    if (remote->state != REMOTE_LAUNCHED)
        remote->heard_ns = clock_ns();
    if (!open && remote->state != REMOTE_GONE)
        agents_drop_ended(agents, remote);
}

static void tend(struct agents *agents, struct remote *remote, uint64_t now_ns)
{
    if (remote->state == REMOTE_QUEUED || remote->state == REMOTE_GONE)
        return;
    const bool greeted = remote->state != REMOTE_LAUNCHED;
    line_flush(&remote->line);
    if (now_ns > remote->heard_ns + ns_of(greeted ? LOST_SECONDS : agents->connect_seconds))
        agents_drop_silent(agents, remote);
    else if (greeted && now_ns > remote->pinged_ns + ns_of(PING_SECONDS))
        ping(remote);
}

// An event's number is twice the remote's index, and one more for standard error.
void agents_turn(struct agents *agents)
{
    struct epoll_event events[EVENTS_PER_TURN];
    const int count = epoll_wait(agents->poller, events, EVENTS_PER_TURN, TURN_MS);
    for (int i = 0; i < count; i++) {
        struct remote *remote = &agents->remotes[events[i].data.u64 / 2];
        if (remote->state == REMOTE_GONE)
            continue;
        if (events[i].data.u64 % 2 == 0)
            hear(agents, remote);
        else if (!remote_read_complaint(remote))
            epoll_ctl(agents->poller, EPOLL_CTL_DEL, remote->process.errors, NULL);
    }
    const uint64_t now_ns = clock_ns();
    if (count < 0 || now_ns < agents->tended_ns + TURN_MS * NS_PER_MS)
        return;
    agents->tended_ns = now_ns;
    for (size_t i = 0; i < agents->count; i++)
        tend(agents, &agents->remotes[i], now_ns);
    progress_tick();
}

static int launch(struct agents *agents, struct remote *remote, struct error *error)
{
    struct launched *process = &remote->process;
    if (launcher_start(&agents->launcher, remote->name, process, error) < 0)
        return -1;
    remote->state = REMOTE_LAUNCHED;
    remote->heard_ns = clock_ns();
    line_open(&remote->line, process->output, process->input);
    if (agents->launcher.script)
        line_write(&remote->line, agents->launcher.script);
    const int streams[] = {process->output, process->errors};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct epoll_event event = {EPOLLIN, {.u64 = 2 * remote->index + i}};
        if (epoll_ctl(agents->poller, EPOLL_CTL_ADD, streams[i], &event) < 0)
            return REFUSE(error, "cannot listen to %s: %s.", remote->name, strerror(errno));
    }
    return 0;
}

static int reach_all(struct agents *agents, struct error *error)
{
    for (size_t next = 0; !interrupt_signal(); agents_turn(agents)) {
        size_t pending =
            agents_count(agents, REMOTE_LAUNCHED) + agents_count(agents, REMOTE_SYNCING);
        for (; pending < LAUNCHES_AT_ONCE && next < agents->count; pending++)
            if (launch(agents, &agents->remotes[next++], error) < 0)
                return -1;
        if (pending == 0)
            return 0;
        progress_activity("reached %zu of %zu hosts", agents_count(agents, REMOTE_IDLE),
                          agents->count);
    }
    return FAIL(error, "interrupted");
}

int agents_open(struct agents *agents, const struct host_list *hosts,
                const struct agents_settings *settings, struct result *result, struct error *error)
{
    *agents = (struct agents){
        .remotes = alloc_zeroed(hosts->count, sizeof *agents->remotes),
        .count = hosts->count,
        .remote_path = settings->remote_path,
        .connect_seconds =
            settings->connect_seconds > 0 ? settings->connect_seconds : DEFAULT_CONNECT_SECONDS,
        .result = result,
        .poller = epoll_create1(EPOLL_CLOEXEC),
    };
    result->cluster = schema_new(&cluster_schema);
    for (size_t i = 0; i < hosts->count; i++) {
        const struct listed_host *host = &hosts->items[i];
        struct cluster_host *record = schema_append(&cluster_host_schema, &result->cluster->hosts);
        record->host = text_copy(host->name);
        agents->remotes[i] = (struct remote){i, host->name, host->address, record};
    }
    if (launcher_prepare(&agents->launcher, settings->launcher, settings->remote_path, error) < 0 ||
        socket_allow(3 * hosts->count, error) < 0)
        return -1;
    return reach_all(agents, error);
}

// The end of its input tells an agent to clean up, and its launcher ends when it has.
void agents_close(struct agents *agents)
{
    for (size_t i = 0; i < agents->count; i++) {
        struct remote *remote = &agents->remotes[i];
        if (remote->state == REMOTE_QUEUED || remote->state == REMOTE_GONE)
            continue;
        close(remote->process.input);
        remote->process.input = -1;
        if (remote->state == REMOTE_IDLE)
            remote->record->state = HOST_FINISHED;
    }
    const double deadline = seconds_of(clock_ns()) + LEAVING_SECONDS;
    for (size_t i = 0; i < agents->count; i++) {
        struct remote *remote = &agents->remotes[i];
        if (remote->state > REMOTE_LAUNCHED && remote->state != REMOTE_GONE &&
            child_wait(remote->process.pid, deadline - seconds_of(clock_ns())))
            remote->process.pid = 0;
        if (remote->state != REMOTE_QUEUED && remote->state != REMOTE_GONE)
            remote_hang_up(agents, remote);
        line_free(&remote->line);
        schema_free(&agent_request_schema, remote->request);
        result_free(remote->result);
        free(remote->delays.items);
    }
    close(agents->poller);
    launcher_free(&agents->launcher);
    free(agents->remotes);
}
