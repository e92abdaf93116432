#include "jobs/hosts/agents.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "process/child.h"
#include "wire/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DEFAULT_CONNECT_SECONDS 20.0
#define LAUNCHES_AT_ONCE 32
#define LOST_SECONDS (AGENT_PATIENCE_SECONDS + 1)
#define LEAVING_SECONDS 3.0
#define TURN_MS 20
#define EVENTS_PER_TURN 256

#define FIRST_CLOCK_SAMPLES 5
#define CLOCK_DRIFT 1e-4 // seconds a second, at most, between two quartz clocks

size_t agents_count(const struct agents *agents, enum remote_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->remotes[i].state == state;
    return count;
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
