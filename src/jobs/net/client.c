#include "jobs/net/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernels/sockets.h"
#include "observe/tcp.h"
#include "wire/echo.h"

#include <errno.h>
#include <string.h>

#define JUMBO_DATAGRAM_BYTES 8972 // what fits an MTU of 9,000
#define BURST_SECONDS 200e-6      // of a set rate, in one batch of datagrams
#define SLOW_START_ROUNDS 12
#define MAX_SLOW_START_SECONDS 1.5
#define MIN_PINGS 3
#define MAX_PINGS 50
#define PINGING_SECONDS 0.02
#define REPORTING_SECONDS 8

void net_request_settle_datagrams(struct net_request *request, size_t room_bytes)
{
    // Loopback's 64 KiB would say nothing about any link.
    if (!request->block_bytes)
        request->block_bytes =
            room_bytes && room_bytes <= JUMBO_DATAGRAM_BYTES ? room_bytes : ETHERNET_DATAGRAM_BYTES;
    if (request->batch)
        return;
    // The kernel does not batch datagrams that it must fragment.
    const double most = request->block_bytes > room_bytes
                            ? 1
                            : MIN(UDP_MAX_BATCH, UDP_MAX_BYTES / (double)request->block_bytes);
    const double burst = request->rate * BURST_SECONDS / (double)request->block_bytes;
    request->batch = (uint64_t)MAX(fmin(burst, most), 1);
}

int net_client_settle(struct net_client *client, int fd, bool same_machine, struct error *error)
{
    struct net_request *request = &client->request;
    client->remote_address = endpoint_remote(fd);
    client->loopback = socket_is_loopback(fd);
    client->endpoint.same_machine = same_machine;
    client->reached = true;
    if (request->test == NET_UDP)
        net_request_settle_datagrams(request, socket_datagram_room(fd));
    if (client->slow_start_counts)
        request->warm_up_seconds =
            fmax(request->warm_up_seconds,
                 MIN(MAX_SLOW_START_SECONDS,
                     SLOW_START_ROUNDS * tcp_counters_read(&fd, 1).least_rtt_ns / 1e9));
    const struct net_affinity_options affinity_options = {client->cpus, &request->server_cpus,
                                                          same_machine, fd};
    if (net_request_check(request, INFINITY, error) < 0 ||
        (request->congestion && socket_set_congestion(fd, request->congestion, error) < 0))
        return -1;
    return net_affinity_choose(request, &affinity_options, &client->affinity, error);
}

int net_client_run(struct net_client *client, const struct net_partner *partner, const int *fds,
                   struct error *error)
{
    client->endpoint.request = &client->request;
    client->endpoint.affinity = &client->affinity;
    client->endpoint.partner = partner;
    client->endpoint.fds = fds;
    client->endpoint.client = true;
    client->ran = net_endpoint_run(&client->endpoint, &client->local, error) == 0;
    return client->ran ? 0 : -1;
}

static int agree(struct net_client *client, struct session *session, struct error *error)
{
    struct net_welcome welcome = {0};
    int status =
        session_receive(session, "welcome", &net_welcome_schema, &welcome, SILENCE_SECONDS, error);
    char *machine = net_machine_id();
    const bool same_machine = machine && text_equal(machine, welcome.machine);
    free(machine);
    free(welcome.machine);
    if (status < 0 || net_client_settle(client, session_socket(session), same_machine, error) < 0)
        return -1;

    struct net_request request = client->request;
    for (size_t i = 0; same_machine && i < net_affinity_count(&request, &client->affinity); i++)
        LIST_PUSH(request.taken_cpus, client->affinity.cpus[i]);
    status = session_send(session, "order", &net_request_schema, &request, error);
    free(request.taken_cpus.items);
    return status < 0 ? -1 : session_receive(session, "agreed", NULL, NULL, SILENCE_SECONDS, error);
}

static int time_idle_round_trips(struct net_client *client, struct error *error)
{
    const int fd = client->endpoint.probe_fd;
    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    // The first wakes both ends, and is not counted.
    int64_t round_trip_ns = echo_exchange(fd, 1, SILENCE_SECONDS);
    const uint64_t start_ns = clock_ns();
    for (uint64_t done = 0; round_trip_ns > 0 && done < MAX_PINGS; done++) {
        if (done >= MIN_PINGS && seconds_since(start_ns) > PINGING_SECONDS)
            break;
        round_trip_ns = echo_exchange(fd, done + 2, SILENCE_SECONDS);
        histogram_add(histogram, (uint64_t)MAX(round_trip_ns, 0), 1);
    }
    latency_from_histogram(&client->idle_rtt_ns, histogram);
    free(histogram);
    if (round_trip_ns > 0 && echo_finish(fd) == 0)
        return 0;
    client->lost = true;
    return FAIL(error, "lost %s: %s.", address_format(client->address).text,
                round_trip_ns ? strerror(errno) : "it stopped answering");
}

static int converse(struct net_client *client, struct session *session, int *fds,
                    struct error *error)
{
    const struct net_request *request = &client->request;
    if (agree(client, session, error) < 0 ||
        session_attach(session, SOCK_STREAM, NULL, &client->endpoint.probe_fd, 1, error) < 0 ||
        time_idle_round_trips(client, error) < 0 ||
        session_attach(session, request->test == NET_UDP ? SOCK_DGRAM : SOCK_STREAM,
                       request->congestion, fds, net_request_connections(request), error) < 0)
        return -1;
    struct net_control control;
    net_control_start(&control, session, true, error);
    if (net_client_run(client, &control.partner, fds, error) < 0)
        return -1;
    if (control.state != PARTNER_LOST &&
        session_receive(session, "report", &net_report_schema, &client->remote, REPORTING_SECONDS,
                        error) == 0)
        return 0;
    schema_clear(&net_report_schema, &client->remote);
    client->lost = true;
    return -1;
}

int net_client_ioceil(struct net_client *client, struct error *error)
{
    struct session *session = session_open(client->address, client->token, "net", error);
    if (!session)
        return -1;
    const size_t count = net_request_connections(&client->request);
    int *fds = memset(alloc_zeroed(count, sizeof *fds), -1, count * sizeof *fds);
    const int status = converse(client, session, fds, error);
    client->lost |= session_lost(session);
    socket_abort_all(fds, count);
    socket_abort(client->endpoint.probe_fd);
    free(fds);
    session_close(session);
    return status;
}
