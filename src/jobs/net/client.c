#include "jobs/net/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "jobs/net/control.h"
#include "kernels/sockets.h"
#include "observe/tcp.h"
#include "wire/echo.h"

#include <errno.h>
#include <string.h>

#define ETHERNET_DATAGRAM_BYTES 1472
#define JUMBO_DATAGRAM_BYTES 8972
#define BURST_SECONDS 200e-6 // of a set rate, in one batch of datagrams
#define SLOW_START_ROUNDS 12
#define MOST_SLOW_START_SECONDS 1.5
#define LEAST_PINGS 3
#define MOST_PINGS 50
#define PINGING_SECONDS 0.02
#define REPORTING_SECONDS 8

void net_order_settle_datagrams(struct net_order *order, size_t room_bytes)
{
    // Loopback's 64 KiB would say nothing about any link.
    if (!order->block_bytes)
        order->block_bytes =
            room_bytes && room_bytes <= JUMBO_DATAGRAM_BYTES ? room_bytes : ETHERNET_DATAGRAM_BYTES;
    if (order->batch)
        return;
    // The kernel does not batch datagrams that it must fragment.
    const double most = order->block_bytes > room_bytes
                            ? 1
                            : MIN(UDP_MOST_BATCH, UDP_MOST_BYTES / (double)order->block_bytes);
    const double burst = order->rate * BURST_SECONDS / (double)order->block_bytes;
    order->batch = (uint64_t)MAX(fmin(burst, most), 1);
}

int net_call_settle(struct net_call *call, int fd, bool same_machine, struct error *error)
{
    struct net_order *order = &call->order;
    const struct endpoint local = endpoint_local(fd);
    call->remote_address = endpoint_remote(fd);
    call->loopback = endpoint_is_loopback(&call->remote_address) ||
                     endpoint_same_host(&local, &call->remote_address);
    call->side.same_machine = same_machine;
    call->reached = true;
    if (order->test == NET_UDP)
        net_order_settle_datagrams(order, socket_datagram_room(fd));
    if (call->slow_start_counts)
        order->warm_up_seconds =
            fmax(order->warm_up_seconds,
                 MIN(MOST_SLOW_START_SECONDS,
                     SLOW_START_ROUNDS * tcp_counters_read(&fd, 1).least_rtt_ns / 1e9));
    const struct net_seating seating = {call->cpus, &order->server_cpus, same_machine, fd};
    if (net_order_check(order, INFINITY, error) < 0 ||
        (order->congestion && socket_set_congestion(fd, order->congestion, error) < 0))
        return -1;
    return net_seats_choose(order, &seating, &call->seats, error);
}

int net_call_run(struct net_call *call, const struct net_partner *partner, const int *fds,
                 struct error *error)
{
    call->side.order = &call->order;
    call->side.seats = &call->seats;
    call->side.partner = partner;
    call->side.fds = fds;
    call->side.client = true;
    call->ran = net_side_run(&call->side, &call->local, error) == 0;
    return call->ran ? 0 : -1;
}

static int agree(struct net_call *call, struct session *session, struct error *error)
{
    struct net_welcome welcome = {0};
    int status =
        session_receive(session, "welcome", &net_welcome_shape, &welcome, SILENCE_SECONDS, error);
    char *machine = net_machine_id();
    const bool same_machine = machine && text_equal(machine, welcome.machine);
    free(machine);
    free(welcome.machine);
    if (status < 0 || net_call_settle(call, session_socket(session), same_machine, error) < 0)
        return -1;

    struct net_order order = call->order;
    for (size_t i = 0; same_machine && i < net_seats_count(&order, &call->seats); i++)
        LIST_PUSH(order.taken_cpus, call->seats.cpus[i]);
    status = session_send(session, "order", &net_order_shape, &order, error);
    free(order.taken_cpus.items);
    return status < 0 ? -1 : session_receive(session, "agreed", NULL, NULL, SILENCE_SECONDS, error);
}

static int time_idle_round_trips(struct net_call *call, struct error *error)
{
    const int fd = call->side.probe_fd;
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    // The first wakes both ends, and is not counted.
    int64_t round_trip_ns = echo_exchange(fd, 1, SILENCE_SECONDS);
    const uint64_t start_ns = clock_ns();
    for (uint64_t done = 0; round_trip_ns > 0 && done < MOST_PINGS; done++) {
        if (done >= LEAST_PINGS && seconds_since(start_ns) > PINGING_SECONDS)
            break;
        round_trip_ns = echo_exchange(fd, done + 2, SILENCE_SECONDS);
        histogram_add(histogram, (uint64_t)MAX(round_trip_ns, 0), 1);
    }
    latency_from_histogram(&call->idle_rtt_ns, histogram);
    free(histogram);
    if (round_trip_ns > 0 && echo_finish(fd) == 0)
        return 0;
    call->lost = true;
    return FAIL(error, "lost %s: %s.", address_format(call->address).text,
                round_trip_ns ? strerror(errno) : "it stopped answering");
}

static int converse(struct net_call *call, struct session *session, int *fds, struct error *error)
{
    const struct net_order *order = &call->order;
    if (agree(call, session, error) < 0 ||
        session_attach(session, SOCK_STREAM, NULL, &call->side.probe_fd, 1, error) < 0 ||
        time_idle_round_trips(call, error) < 0 ||
        session_attach(session, order->test == NET_UDP ? SOCK_DGRAM : SOCK_STREAM,
                       order->congestion, fds, net_order_connections(order), error) < 0)
        return -1;
    struct net_dialogue dialogue;
    net_dialogue_start(&dialogue, session, true, error);
    if (net_call_run(call, &dialogue.partner, fds, error) < 0)
        return -1;
    if (dialogue.state != PARTNER_LOST &&
        session_receive(session, "report", &net_report_shape, &call->remote, REPORTING_SECONDS,
                        error) == 0)
        return 0;
    shape_clear(&net_report_shape, &call->remote);
    call->lost = true;
    return -1;
}

int net_call_ioceil(struct net_call *call, struct error *error)
{
    struct session *session = session_open(call->address, call->token, "net", error);
    if (!session)
        return -1;
    const size_t count = net_order_connections(&call->order);
    int *fds = memset(alloc_zeroed(count, sizeof *fds), -1, count * sizeof *fds);
    const int status = converse(call, session, fds, error);
    call->lost |= session_lost(session);
    for (size_t i = 0; i < count; i++)
        socket_abort(fds[i]);
    socket_abort(call->side.probe_fd);
    free(fds);
    session_close(session);
    return status;
}
