#include "jobs/net/request.h"

#include "base/sysfile.h"
#include "base/text.h"
#include "kernels/sockets.h"
#include "run/engine.h"
#include "wire/token.h"

#include <string.h>

const char *const net_test_names[] = {"stream", "rr", "udp", NULL};
static const char *const ending_names[] = {"", "cut-short", "failed", "stalled", NULL};

#define SCHEMA_OF struct net_welcome
static const struct field net_welcome_fields[] = {
    FIELD(machine, TEXT, "Tells whether both ends share CPUs."),
};
DEFINE_SCHEMA(net_welcome);
#undef SCHEMA_OF

#define SCHEMA_OF struct net_request
static const struct field net_request_fields[] = {
    FIELD(test, CHOICE, "Absent is stream.", .choices = net_test_names),
    FIELD(direction, CHOICE, "As the client sees it.", .choices = direction_names),
    FIELD(flows, SETTING, "Connections in each direction."),
    FIELD(workers, SETTING, "Threads for each direction."),
    FIELD(block_bytes, SETTING, "The size of a send, or of a datagram."),
    FIELD(request_bytes, SETTING, "The size of a request."),
    FIELD(response_bytes, SETTING, "The size of a response."),
    FIELD(batch, SETTING, "Datagrams in one send."),
    FIELD(rate, FIGURE, "Bytes or requests a second."),
    FIELD(warm_up_seconds, FIGURE, "Before the window."),
    FIELD(seconds, FIGURE, "The window."),
    FIELD(least_seconds, FIGURE, "From here on, a steady figure ends the window."),
    FIELD(discard, FLAG, "Receive without copying."),
    FIELD(zero_copy, FLAG, "Send without copying."),
    FIELD(engine, CHOICE, "Absent lets the server choose.", .choices = engine_names),
    FIELD(congestion, TEXT, "TCP's congestion control."),
    FIELD(taken_cpus, FIGURES, "The client's CPUs, when both ends are on one machine."),
    FIELD(server_cpus, FIGURES, "The CPUs that the server must use."),
};
DEFINE_SCHEMA(net_request);
#undef SCHEMA_OF

#define SCHEMA_OF struct net_report
static const struct field net_report_fields[] = {
    FIELD(ending, CHOICE, "Absent is a whole run.", .choices = ending_names),
    FIELD(failure, TEXT, "Why a worker failed."),
    FIELD(out_of_room, FLAG, "It gave way to other programs that needed its memory."),
    FIELD(at_own_limit, FLAG, "It ran out of processes, descriptors or memory."),
    FIELD(figures, PART, "This end's window.", .schema = &measurement_schema),
    FIELD(end, PART, "This end's evidence.", .schema = &net_end_schema),
    FIELD(udp, PART, "What became of the datagrams sent to it.", .schema = &udp_evidence_schema),
    FIELD(rtt_ns, PART, "Round trips beside the load.", .schema = &latency_schema),
    FIELD(acknowledged_bytes, FIGURE, "Of those that it sent in the window."),
    FIELD(overlapping_runs, SETTING, "The most other runs at the same time."),
    FIELD(shortfalls, SETTING, "The optimisations that its workers went without."),
};
DEFINE_SCHEMA(net_report);
#undef SCHEMA_OF

#define SCHEMA_OF struct net_stop
static const struct field net_stop_fields[] = {
    FIELD(early, FLAG, "The other end should stop too, without finishing its window."),
};
DEFINE_SCHEMA(net_stop);

static int check_range(const char *what, uint64_t value, uint64_t least, uint64_t most,
                       struct error *error)
{
    if (value >= least && value <= most)
        return 0;
    return REFUSE(error, "cannot run with %ju %s: choose from %ju to %ju.", (uintmax_t)value, what,
                  (uintmax_t)least, (uintmax_t)most);
}

static int check_sizes(const struct net_request *request, struct error *error)
{
    if (request->test == NET_RR) {
        if (check_range("clients", request->flows, 1, NET_MAX_CLIENTS, error) < 0 ||
            check_range("bytes in a request", request->request_bytes, 1, NET_MAX_MESSAGE_BYTES,
                        error) < 0)
            return -1;
        return check_range("bytes in a response", request->response_bytes, 1, NET_MAX_MESSAGE_BYTES,
                           error);
    }
    if (check_range("streams", request->flows, 1, NET_MAX_STREAMS, error) < 0)
        return -1;
    if (request->test == NET_STREAM)
        return check_range("bytes in a block", request->block_bytes, 1, NET_MAX_BLOCK_BYTES, error);
    if (check_range("bytes in a datagram", request->block_bytes, UDP_MIN_BYTES, UDP_MAX_BYTES,
                    error) < 0)
        return -1;
    return check_range("datagrams in a batch", request->batch, 1,
                       MIN(UDP_MAX_BATCH, UDP_MAX_BYTES / MAX(request->block_bytes, 1)), error);
}

static bool are_cpus(const struct number_list *cpus)
{
    FOR_EACH (cpu, *cpus)
        if (!(cpu >= 0 && cpu < MAX_CPUS))
            return false;
    return cpus->count <= MAX_CPUS;
}

static bool has_direction(const struct net_request *request)
{
    if (request->direction == DIRECTION_MIXED)
        return request->test != NET_UDP;
    return request->test != NET_RR &&
           (request->direction == DIRECTION_SEND || request->direction == DIRECTION_RECEIVE);
}

double net_request_sends_per_second(const struct net_request *request)
{
    const double each = request->test == NET_RR ? 1 : (double)request->block_bytes;
    return request->rate / each / (double)(request->test == NET_UDP ? request->batch : 1);
}

static int check_rate(const struct net_request *request, struct error *error)
{
    const double sends = net_request_sends_per_second(request);
    if (known(request->rate) && !(sends >= NET_MIN_PER_SECOND && sends <= 1e12))
        return REFUSE(error, "cannot keep to a rate of %g sends a second: choose at least %g.",
                      sends, NET_MIN_PER_SECOND);
    return 0;
}

int net_request_check(const struct net_request *request, double most_seconds, struct error *error)
{
    if (!has_direction(request) || !(request->seconds > 0) || !(request->warm_up_seconds >= 0) ||
        request->warm_up_seconds > NET_MAX_WARM_UP_SECONDS ||
        request->least_seconds > request->seconds || !are_cpus(&request->taken_cpus) ||
        !are_cpus(&request->server_cpus))
        return REFUSE(error, "cannot run this request: it is malformed. Run the same version of "
                             "ioceil at both ends.");
    if (request->seconds > most_seconds)
        return REFUSE(error,
                      "cannot run for %s: the limit is %s. Use a shorter --time, or raise the "
                      "server's --max-time.",
                      format_seconds(request->seconds).text, format_seconds(most_seconds).text);
    if (check_sizes(request, error) < 0 || check_rate(request, error) < 0)
        return -1;
    if (request->workers > MIN(request->flows, MAX_WORKERS))
        return REFUSE(error,
                      "cannot spread %ju connection%s over %ju workers: each needs one. Use fewer "
                      "--workers.",
                      (uintmax_t)request->flows, plural((double)request->flows),
                      (uintmax_t)request->workers);
    return 0;
}

char *net_machine_id(void)
{
    char *boot = sysfile_text("/proc/sys/kernel/random/boot_id");
    if (!boot)
        return NULL;
    const struct proof digest = proof_make(boot, strlen(boot), "machine", "", 0);
    free(boot);
    uint64_t id;
    memcpy(&id, digest.bytes, sizeof id);
    return text_format("%016jx", (uintmax_t)id);
}
