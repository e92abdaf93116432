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

size_t agents_count(const struct agents *agents, enum member_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < agents->count; i++)
        count += agents->members[i].state == state;
    return count;
}

static void ping(struct member *member)
{
    struct agent_note note;
    schema_init(&agent_note_schema, &note);
    member->pinged_ns = clock_ns();
    note.sent = seconds_of(member->pinged_ns);
    line_send_object(&member->line, "ping", &agent_note_schema, &note);
}

// The host read its clock at some moment of the round trip, so the shortest trip says most.
static void hear_pong(struct member *member, const struct agent_note *note)
{
    struct member_clock *clock = &member->clock;
    const double now = seconds_of(clock_ns());
    const double middle = (note->sent + now) / 2;
    const double round_trip = fmax(now - note->sent, 0);
    if (!known(middle + note->at + note->epoch))
        return;
    if (clock->samples++ == 0 ||
        round_trip < clock->round_trip + 2 * CLOCK_DRIFT * (now - clock->read_at)) {
        *clock = (struct member_clock){note->at - middle, now, round_trip, clock->samples};
        member->record->clock_offset_seconds = note->epoch - clock_epoch_at(ns_of(middle));
        member->record->clock_error_seconds = round_trip / 2;
    }
    if (member->state == MEMBER_SYNCING && clock->samples < FIRST_CLOCK_SAMPLES)
        ping(member);
    else if (member->state == MEMBER_SYNCING)
        member->state = MEMBER_IDLE;
}

static void hear_hello(struct agents *agents, struct member *member, const struct agent_note *note)
{
    member->record->version = text_copy(note->version);
    if (note->protocol == AGENT_PROTOCOL && text_equal(note->version, IOCEIL_VERSION)) {
        member->state = MEMBER_SYNCING;
        member->complaint[0] = '\0';
        ping(member);
        return;
    }
    char *reason = text_format("it has ioceil %.40s, and this is " IOCEIL_VERSION,
                               note->version ? note->version : "of no known version");
    agents_drop(agents, member, HOST_MISMATCHED, reason);
    free(reason);
}

static void hear_note(struct agents *agents, struct member *member, const char *type,
                      struct agent_note *note)
{
    if (member->state == MEMBER_LAUNCHED) {
        if (text_equal(type, "hello"))
            hear_hello(agents, member, note);
    } else if (note->trouble) {
        agents_drop(agents, member, text_equal(type, "failed") ? HOST_LOST : HOST_REFUSED,
                    note->trouble);
    } else if (text_equal(type, "pong")) {
        hear_pong(member, note);
    } else if (text_equal(type, "waiting") && member->state == MEMBER_BUSY) {
        member->state = MEMBER_AT_GATE;
    } else if (text_equal(type, "serving") && note->address) {
        text_set(&member->record->address, "%s", note->address);
        member->room_bytes = note->room_bytes;
        member->state = MEMBER_IDLE;
    } else if (text_equal(type, "ended")) {
        FOR_EACH (delay, note->delays)
            LIST_PUSH(member->delays, delay);
        member->state = MEMBER_IDLE;
    }
}

static void hear_message(struct agents *agents, struct member *member,
                         const struct message *message)
{
    if (member->state != MEMBER_LAUNCHED && text_equal(message->type, "result")) {
        struct error error;
        result_free(member->result);
        member->result = result_parse(message->body, strlen(message->body), &error);
        if (!member->result)
            agents_drop(agents, member, HOST_LOST, "its result was garbled on the way");
        return;
    }
    struct agent_note *note = message_object(message, &agent_note_schema);
    if (note)
        hear_note(agents, member, message->type, note);
    schema_free(&agent_note_schema, note);
}

// Part of a long result is a sign of life, and a banner is not.
static void hear(struct agents *agents, struct member *member)
{
    const bool open = line_read(&member->line);
    for (struct message message;
         member->state != MEMBER_GONE && line_next(&member->line, &message);)
        hear_message(agents, member, &message);
    if (member->state != MEMBER_LAUNCHED)
        member->heard_ns = clock_ns();
    if (!open && member->state != MEMBER_GONE)
        agents_drop_ended(agents, member);
}

static void tend(struct agents *agents, struct member *member, uint64_t now_ns)
{
    if (member->state == MEMBER_QUEUED || member->state == MEMBER_GONE)
        return;
    const bool greeted = member->state != MEMBER_LAUNCHED;
    line_flush(&member->line);
    if (now_ns > member->heard_ns + ns_of(greeted ? LOST_SECONDS : agents->connect_seconds))
        agents_drop_silent(agents, member);
    else if (greeted && now_ns > member->pinged_ns + ns_of(PING_SECONDS))
        ping(member);
}

// An event's number is twice the member's index, and one more for standard error.
void agents_turn(struct agents *agents)
{
    struct epoll_event events[EVENTS_PER_TURN];
    const int count = epoll_wait(agents->poller, events, EVENTS_PER_TURN, TURN_MS);
    for (int i = 0; i < count; i++) {
        struct member *member = &agents->members[events[i].data.u64 / 2];
        if (member->state == MEMBER_GONE)
            continue;
        if (events[i].data.u64 % 2 == 0)
            hear(agents, member);
        else if (!member_read_complaint(member))
            epoll_ctl(agents->poller, EPOLL_CTL_DEL, member->process.errors, NULL);
    }
    const uint64_t now_ns = clock_ns();
    if (count < 0 || now_ns < agents->tended_ns + TURN_MS * NS_PER_MS)
        return;
    agents->tended_ns = now_ns;
    for (size_t i = 0; i < agents->count; i++)
        tend(agents, &agents->members[i], now_ns);
    progress_tick();
}

static int launch(struct agents *agents, struct member *member, struct error *error)
{
    struct launched *process = &member->process;
    if (launcher_start(&agents->launcher, member->name, process, error) < 0)
        return -1;
    member->state = MEMBER_LAUNCHED;
    member->heard_ns = clock_ns();
    line_open(&member->line, process->output, process->input);
    if (agents->launcher.script)
        line_write(&member->line, agents->launcher.script);
    const int streams[] = {process->output, process->errors};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct epoll_event event = {EPOLLIN, {.u64 = 2 * member->index + i}};
        if (epoll_ctl(agents->poller, EPOLL_CTL_ADD, streams[i], &event) < 0)
            return REFUSE(error, "cannot listen to %s: %s.", member->name, strerror(errno));
    }
    return 0;
}

static int reach_all(struct agents *agents, struct error *error)
{
    for (size_t next = 0; !interrupt_signal(); agents_turn(agents)) {
        size_t pending =
            agents_count(agents, MEMBER_LAUNCHED) + agents_count(agents, MEMBER_SYNCING);
        for (; pending < LAUNCHES_AT_ONCE && next < agents->count; pending++)
            if (launch(agents, &agents->members[next++], error) < 0)
                return -1;
        if (pending == 0)
            return 0;
        progress_activity("reached %zu of %zu hosts", agents_count(agents, MEMBER_IDLE),
                          agents->count);
    }
    return FAIL(error, "interrupted");
}

int agents_open(struct agents *agents, const struct host_list *hosts,
                const struct agents_settings *settings, struct result *result, struct error *error)
{
    *agents = (struct agents){
        .members = alloc_zeroed(hosts->count, sizeof *agents->members),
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
        agents->members[i] = (struct member){i, host->name, host->address, record};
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
        struct member *member = &agents->members[i];
        if (member->state == MEMBER_QUEUED || member->state == MEMBER_GONE)
            continue;
        close(member->process.input);
        member->process.input = -1;
        if (member->state == MEMBER_IDLE)
            member->record->state = HOST_FINISHED;
    }
    const double deadline = seconds_of(clock_ns()) + LEAVING_SECONDS;
    for (size_t i = 0; i < agents->count; i++) {
        struct member *member = &agents->members[i];
        if (member->state > MEMBER_LAUNCHED && member->state != MEMBER_GONE &&
            child_wait(member->process.pid, deadline - seconds_of(clock_ns())))
            member->process.pid = 0;
        if (member->state != MEMBER_QUEUED && member->state != MEMBER_GONE)
            member_hang_up(agents, member);
        line_free(&member->line);
        schema_free(&agent_request_schema, member->request);
        result_free(member->result);
        free(member->delays.items);
    }
    close(agents->poller);
    launcher_free(&agents->launcher);
    free(agents->members);
}
