// Streams to far ends that people already have: `iperf3 -s`, `iperf -s` and `nc -l`.
#include "jobs/net/client.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "observe/tcp.h"
#include "wire/iperf3.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// iperf3 closes its port for a moment after each test.
#define REOPENING_SECONDS 1.0
#define RETRY_NS (10 * NS_PER_MS)
// iperf 2 reads the first bytes as a request, which could ask it to connect back. Zeros ask
// nothing.
#define BLANK_HEADER_BYTES 256

struct foreign {
    struct net_client *client;
    struct iperf3 iperf3;
    struct error *error;
    int fds[NET_MAX_STREAMS];
};

static int nothing_to_await(void *context)
{
    (void)context;
    return 0;
}

static void nothing_to_say(void *context)
{
    (void)context;
}

static enum partner_state hear(void *context)
{
    struct foreign *foreign = context;
    if (!foreign->client->lost && foreign->iperf3.control >= 0)
        foreign->client->lost = iperf3_check(&foreign->iperf3, foreign->error) < 0;
    return foreign->client->lost ? PARTNER_LOST : PARTNER_RUNNING;
}

static void stop(void *context, bool early)
{
    (void)early;
    struct foreign *foreign = context;
    if (hear(foreign) == PARTNER_RUNNING && foreign->iperf3.control >= 0)
        foreign->client->lost = iperf3_end(&foreign->iperf3, foreign->error) < 0;
}

static int settle(struct net_client *client, int fd, struct error *error)
{
    const struct endpoint remote = endpoint_remote(fd);
    client->endpoint.partner_is_mute = true;
    client->idle_rtt_ns.p50 = tcp_counters_read(&fd, 1).least_rtt_ns;
    return net_client_settle(client, fd, endpoint_is_loopback(&remote), error);
}

// With no heartbeat, a flow that breaks or stands still is the only sign of a lost peer.
static int run(struct foreign *foreign)
{
    struct net_client *client = foreign->client;
    const struct net_partner partner = {nothing_to_await, nothing_to_say, hear, stop, foreign};
    if (net_client_run(client, &partner, foreign->fds, foreign->error) < 0 || client->lost)
        return -1;
    const struct net_report *local = &client->local;
    client->lost = local->ending == ENDING_STALLED || local->ending == ENDING_FAILED;
    if (!client->lost)
        return 0;
    return FAIL(foreign->error, "lost %s: %s", address_format(client->address).text,
                local->failure ? local->failure : "it stopped taking or sending data.");
}

static int open_iperf3(struct foreign *foreign)
{
    const uint64_t start_ns = clock_ns();
    while (iperf3_open(&foreign->iperf3, foreign->client->address, foreign->error) < 0) {
        iperf3_close(&foreign->iperf3);
        if (!foreign->client->repeat || !foreign->iperf3.turned_away || interrupt_signal() ||
            seconds_since(start_ns) > REOPENING_SECONDS)
            return -1;
        clock_sleep_until(clock_ns() + RETRY_NS);
    }
    return 0;
}

static int exchange_results(struct foreign *foreign, const struct iperf3_test *test, double seconds)
{
    struct net_client *client = foreign->client;
    const struct net_end *local = &client->local.end;
    struct iperf3_results results;
    client->lost = iperf3_exchange(&foreign->iperf3, test,
                                   test->reverse ? local->received_bytes : local->sent_bytes,
                                   seconds, &results, foreign->error) < 0;
    if (client->lost)
        return -1;
    struct net_end *remote = &client->remote.end;
    *(test->reverse ? &remote->sent_bytes : &remote->received_bytes) = results.bytes;
    remote->engine = text_copy("iperf3");
    remote->tcp.retransmits = results.retransmits;
    remote->tcp.congestion = results.congestion[0] ? text_copy(results.congestion) : NULL;
    // Above one core it has a thread for each stream.
    remote->cpu.busiest_share =
        MIN(1, results.cpu_share / (results.cpu_share > 1.05 ? (double)test->streams : 1));
    return 0;
}

static int converse_with_iperf3(struct foreign *foreign)
{
    struct net_client *client = foreign->client;
    const struct net_request *request = &client->request;
    if (open_iperf3(foreign) < 0 || settle(client, foreign->iperf3.control, foreign->error) < 0)
        return -1;
    const struct iperf3_test test = {
        .streams = request->flows,
        .block_bytes = request->block_bytes,
        // No more, as a server may refuse long tests. It allows any test some time to overstay.
        .most_seconds = request->warm_up_seconds + request->seconds,
        .reverse = request->direction == DIRECTION_RECEIVE,
        .congestion = request->congestion,
    };
    if (iperf3_start(&foreign->iperf3, &test, foreign->fds, foreign->error) < 0)
        return -1;
    const uint64_t start_ns = clock_ns();
    return run(foreign) < 0 ? -1 : exchange_results(foreign, &test, seconds_since(start_ns));
}

int net_client_iperf3(struct net_client *client, struct error *error)
{
    struct foreign foreign = {.client = client, .error = error};
    memset(foreign.fds, -1, sizeof foreign.fds);
    const int status = converse_with_iperf3(&foreign);
    iperf3_close(&foreign.iperf3);
    socket_abort_all(foreign.fds, COUNT_OF(foreign.fds));
    return status;
}

static int connect_raw(struct foreign *foreign)
{
    static const char blank[BLANK_HEADER_BYTES];
    struct net_client *client = foreign->client;
    int *fds = foreign->fds;
    fds[0] = socket_connect(client->address, "iperf -s` or `nc -l PORT >/dev/null", foreign->error);
    if (fds[0] < 0 || settle(client, fds[0], foreign->error) < 0)
        return -1;
    const uint64_t deadline_ns = clock_ns() + ns_of(CONNECT_SECONDS);
    for (size_t i = 0; i < client->request.flows; i++) {
        if (i > 0)
            fds[i] = socket_start_beside(fds[0], SOCK_STREAM, client->request.congestion);
        if (fds[i] < 0 || socket_write(fds[i], blank, sizeof blank, deadline_ns) < 0)
            return FAIL(foreign->error,
                        "cannot open stream %zu to %s: %s. `nc -l` takes only one; `iperf -s` "
                        "takes several.",
                        i + 1, address_format(client->address).text, strerror(errno));
    }
    return 0;
}

int net_client_raw(struct net_client *client, struct error *error)
{
    struct foreign foreign = {.client = client, .iperf3.control = -1, .error = error};
    memset(foreign.fds, -1, sizeof foreign.fds);
    const int status = connect_raw(&foreign) < 0 ? -1 : run(&foreign);
    // An orderly end, because these programs take a reset for an error.
    for (size_t i = 0; i < COUNT_OF(foreign.fds) && foreign.fds[i] >= 0; i++)
        close(foreign.fds[i]);
    return status;
}
