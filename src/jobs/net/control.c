// What two ioceil ends say to each other around a run.
#include "jobs/net/endpoint.h"

#include "base/clock.h"
#include "base/interrupt.h"

#include <poll.h>

#define PREPARING_SECONDS 30
// With several hosts, a client waits for the slowest one's search before it says go.
#define GATE_SECONDS 180
#define PARTING_SECONDS 0.5
#define GLANCE_NS (5 * NS_PER_MS)

static int settle(struct net_control *control, int status)
{
    if (status < 0)
        control->state = PARTNER_LOST;
    return status;
}

static int begin(void *context)
{
    struct net_control *control = context;
    struct session *session = control->session;
    struct error *error = control->error;
    if (control->client)
        return session_receive(session, "ready", NULL, NULL, PREPARING_SECONDS, error);
    if (session_send(session, "ready", NULL, NULL, error) < 0)
        return -1;
    return session_receive(session, "go", NULL, NULL, GATE_SECONDS, error);
}

static void go(void *context)
{
    struct net_control *control = context;
    if (control->client)
        settle(control, session_send(control->session, "go", NULL, NULL, control->error));
}

static enum partner_state hear(void *context)
{
    struct net_control *control = context;
    struct session *session = control->session;
    if (control->state == PARTNER_LOST ||
        settle(control, session_pulse(session, control->error)) < 0)
        return PARTNER_LOST;
    struct net_stop stop = {0};
    if (control->state == PARTNER_RUNNING && session_waiting(session) &&
        settle(control,
               session_receive(session, "stop", &net_stop_schema, &stop, 0, control->error)) == 0)
        control->state = stop.early ? PARTNER_GAVE_UP : PARTNER_STOPPED;
    return control->state;
}

static void stop(void *context, bool early)
{
    struct net_control *control = context;
    if (hear(control) == PARTNER_LOST ||
        settle(control, session_send(control->session, "stop", &net_stop_schema,
                                     &(struct net_stop){early}, control->error)) < 0)
        return;
    const uint64_t start_ns = clock_ns();
    while (control->state == PARTNER_RUNNING) {
        socket_wait(session_socket(control->session), POLLIN, clock_ns() + GLANCE_NS);
        const double allowed = interrupt_signal() ? PARTING_SECONDS : PREPARING_SECONDS;
        if (hear(control) == PARTNER_RUNNING && seconds_since(start_ns) > allowed)
            settle(control, FAIL(control->error, "lost %s: it did not end its part of the run.",
                                 session_peer(control->session)));
    }
}

void net_control_start(struct net_control *control, struct session *session, bool client,
                       struct error *error)
{
    *control = (struct net_control){
        .partner = {begin, go, hear, stop, control},
        .session = session,
        .client = client,
        .error = error,
    };
}
