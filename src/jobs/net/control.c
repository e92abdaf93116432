#include "jobs/net/control.h"

#include "base/clock.h"
#include "base/interrupt.h"

#include <poll.h>

#define PREPARING_SECONDS 30
// With several hosts, a client waits for the slowest one's search before it says go.
#define GATE_SECONDS 180
#define PARTING_SECONDS 0.5
#define GLANCE_NS (5 * NS_PER_MS)

static int settle(struct net_dialogue *dialogue, int status)
{
    if (status < 0)
        dialogue->state = PARTNER_LOST;
    return status;
}

static int begin(void *context)
{
    struct net_dialogue *dialogue = context;
    struct session *session = dialogue->session;
    struct error *error = dialogue->error;
    if (dialogue->client)
        return session_receive(session, "ready", NULL, NULL, PREPARING_SECONDS, error);
    if (session_send(session, "ready", NULL, NULL, error) < 0)
        return -1;
    return session_receive(session, "go", NULL, NULL, GATE_SECONDS, error);
}

static void go(void *context)
{
    struct net_dialogue *dialogue = context;
    if (dialogue->client)
        settle(dialogue, session_send(dialogue->session, "go", NULL, NULL, dialogue->error));
}

static enum partner_state hear(void *context)
{
    struct net_dialogue *dialogue = context;
    struct session *session = dialogue->session;
    if (dialogue->state == PARTNER_LOST ||
        settle(dialogue, session_pulse(session, dialogue->error)) < 0)
        return PARTNER_LOST;
    struct net_stop stop = {0};
    if (dialogue->state == PARTNER_RUNNING && session_waiting(session) &&
        settle(dialogue,
               session_receive(session, "stop", &net_stop_shape, &stop, 0, dialogue->error)) == 0)
        dialogue->state = stop.early ? PARTNER_GAVE_UP : PARTNER_STOPPED;
    return dialogue->state;
}

static void stop(void *context, bool early)
{
    struct net_dialogue *dialogue = context;
    if (hear(dialogue) == PARTNER_LOST ||
        settle(dialogue, session_send(dialogue->session, "stop", &net_stop_shape,
                                      &(struct net_stop){early}, dialogue->error)) < 0)
        return;
    const uint64_t start_ns = clock_ns();
    while (dialogue->state == PARTNER_RUNNING) {
        socket_wait(session_socket(dialogue->session), POLLIN, clock_ns() + GLANCE_NS);
        const double allowed = interrupt_signal() ? PARTING_SECONDS : PREPARING_SECONDS;
        if (hear(dialogue) == PARTNER_RUNNING && seconds_since(start_ns) > allowed)
            settle(dialogue, FAIL(dialogue->error, "lost %s: it did not end its part of the run.",
                                  session_peer(dialogue->session)));
    }
}

void net_dialogue_start(struct net_dialogue *dialogue, struct session *session, bool client,
                        struct error *error)
{
    *dialogue = (struct net_dialogue){
        .partner = {begin, go, hear, stop, dialogue},
        .session = session,
        .client = client,
        .error = error,
    };
}
