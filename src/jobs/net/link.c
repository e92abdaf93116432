#include "jobs/net/link.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/net/net.h"
#include "diagnose/steadiness.h"
#include "jobs/serve/server.h"
#include "process/child.h"
#include "run/engine.h"
#include "run/shortage.h"
#include "run/window.h"
#include "wire/iperf3.h"

#include <string.h>

static net_client_protocol *const clients[] = {
    [PROTOCOL_IOCEIL] = net_client_ioceil,
    [PROTOCOL_IPERF3] = net_client_iperf3,
    [PROTOCOL_RAW] = net_client_raw,
};

#define IPERF2_PORT 5001

int net_job_address(const struct net_job *job, struct address *address, struct error *error)
{
    static const uint16_t ports[] = {DEFAULT_PORT, IPERF3_PORT, IPERF2_PORT};
    if (address_parse(job->peer, ports[job->protocol], address, error) < 0)
        return -1;
    if (address->port == 0)
        return REFUSE(error, "cannot connect to %s: give the port that the server printed.",
                      job->peer);
    if (job->bind && origin_parse(job->bind, &address->origin, error) < 0) {
        error_prefix(error, "--bind");
        return -1;
    }
    return 0;
}

int net_link_open(struct net_link *link, struct error *error)
{
    const struct net_job *job = link->job;
    link->error = error;
    if (link->open)
        return 0;
    link->open = true;
    link->engine = job->request.engine;
    if (engine_choose(&link->engine, link->result, error) < 0)
        return -1;
    if (job->peer) {
        if (job->token)
            link->token = *job->token;
        return net_job_address(job, &link->address, error);
    }
    token_make(&link->token);
    const struct server_settings settings = {
        .listen = {"127.0.0.1"}, .token = link->token, .most_seconds = job->request.seconds + 60};
    link->own_server = server_spawn(&settings, &link->address, error);
    return link->own_server < 0 ? -1 : 0;
}

void net_link_close(void *state)
{
    const struct net_link *link = state;
    if (link->own_server > 0)
        child_end(link->own_server);
}

static void copy_part(const struct schema *schema, void *into, const void *from)
{
    void *copy = schema_copy(schema, from);
    schema_clear(schema, into);
    memcpy(into, copy, schema->size);
    free(copy);
}

// Only the window's own figures: a peer does not get to fill in the rest.
static void take_window(struct measurement *measurement, const struct measurement *window)
{
    measurement->bytes = window->bytes;
    measurement->seconds = window->seconds;
    measurement->bytes_per_second = window->bytes_per_second;
    measurement->margin = window->margin;
    measurement->step_down = window->step_down;
    measurement->series.interval_seconds = window->series.interval_seconds;
    FOR_EACH (rate, window->series.bytes_per_second)
        LIST_PUSH(measurement->series.bytes_per_second, rate);
}

static void take_operations(struct measurement *measurement, const struct measurement *window)
{
    measurement->ops = window->ops;
    measurement->ops_per_second = window->ops_per_second;
    measurement->peak_ops_per_second = window->peak_ops_per_second;
    measurement->latency_ns = window->latency_ns;
    copy_part(&distribution_schema, &measurement->histogram, &window->histogram);
}

static void take_figures(struct measurement *measurement, const struct net_client *client)
{
    const struct net_report *local = &client->local;
    const bool sent = measurement->direction == DIRECTION_SEND;
    const struct net_report *counter =
        sent && !client->endpoint.partner_is_mute ? &client->remote : local;
    struct net_detail *net = measurement->net;
    net->counted = text_copy(sent && counter == local ? "acknowledged" : "received");
    net->udp = counter->udp;
    // By this machine's clock, whichever end counted.
    measurement->started_at = local->figures.started_at;
    measurement->incomplete = client->lost || local->ending != ENDING_DONE ||
                              client->remote.ending != ENDING_DONE ||
                              !known(counter->figures.bytes_per_second);
    measurement->suspended_seconds =
        fmax(local->figures.suspended_seconds, client->remote.figures.suspended_seconds);
    take_window(measurement, &counter->figures);
    if (client->request.test != NET_STREAM)
        take_operations(measurement, &counter->figures);
    // The receiver took its count with it, but TCP knows what had arrived.
    if (client->lost && counter != local && local->acknowledged_bytes > 0) {
        text_set(&net->counted, "acknowledged");
        measurement->bytes = local->acknowledged_bytes;
        measurement->seconds = local->end.seconds;
        measurement->bytes_per_second = measurement->bytes / measurement->seconds;
    }
}

static void take_settings(struct measurement *measurement, const struct net_client *client)
{
    const struct net_request *request = &client->request;
    struct net_detail *net = measurement->net;
    measurement->engine = text_copy(client->local.end.engine);
    measurement->workers = client->affinity.workers;
    measurement->node = client->local.figures.node;
    FOR_EACH (cpu, client->local.end.cpus)
        LIST_PUSH(measurement->cpus, cpu);
    net->family = text_copy(client->remote_address.any.sa_family == AF_INET ? "IPv4" : "IPv6");
    net->loopback = client->loopback;
    net->same_machine = client->endpoint.same_machine;
    net->bidirectional = net_request_is_two_way(request);
    net->discard = request->discard;
    net->zero_copy = request->zero_copy;
    if (request->test == NET_RR) {
        measurement->clients = request->flows;
        measurement->offered_ops_per_second = request->rate;
        net->request_bytes = request->request_bytes;
        net->response_bytes = request->response_bytes;
        return;
    }
    measurement->streams = request->flows;
    measurement->block_bytes = request->block_bytes;
    net->offered_bytes_per_second = request->rate;
    if (request->test == NET_UDP) {
        measurement->offered_ops_per_second = request->rate / (double)request->block_bytes;
        net->udp.batch = request->batch;
    }
}

static double distinct_cpus(const struct net_detail *net)
{
    double count = (double)net->local.cpus.count;
    FOR_EACH (far, net->remote.cpus) {
        bool shared = false;
        FOR_EACH (near, net->local.cpus)
            shared |= near == far;
        count += !shared;
    }
    return count;
}

// The ends' windows differ a little in length, so each one's cost is taken as a share of its own.
static void take_cost(struct measurement *measurement)
{
    const struct net_detail *net = measurement->net;
    struct cpu_cost *cpu = &measurement->cpu;
    const struct cpu_cost *far = &net->remote.cpu;
    double cores = net->local.cpu.seconds / net->local.seconds;
    *cpu = net->local.cpu;
    if (net->loopback && known(far->seconds)) {
        cores = MIN(distinct_cpus(net), cores + far->seconds / net->remote.seconds);
        if (far->busiest_share > cpu->busiest_share)
            *cpu = *far;
    }
    // Each end takes the other for a stranger.
    if (net->same_machine)
        cpu->others_share = fmin(net->local.cpu.others_share, far->others_share);
    cpu->seconds = cores * measurement->seconds;
    cpu->ns_per_byte = net->bidirectional ? NAN : cpu->seconds * 1e9 / measurement->bytes;
    cpu->ns_per_op = cores * 1e9 / measurement->ops_per_second;
}

struct measurement *net_measurement_of(const struct net_client *client, enum direction direction)
{
    struct measurement *measurement = schema_new(&measurement_schema);
    struct net_detail *net = measurement->net = schema_new(&net_detail_schema);
    measurement->direction = direction;
    copy_part(&net_end_schema, &net->local, &client->local.end);
    copy_part(&net_end_schema, &net->remote, &client->remote.end);
    net->overlapping_runs = client->remote.overlapping_runs;
    net->idle_rtt_ns = client->idle_rtt_ns;
    if (client->request.test != NET_RR)
        net->loaded_rtt_ns = client->local.rtt_ns;
    take_figures(measurement, client);
    take_settings(measurement, client);
    take_cost(measurement);
    return measurement;
}

static const char *peer_name(const struct net_job *job)
{
    return job->peer ? job->peer : "loopback";
}

static void label(const struct net_link *link, const struct net_run *run,
                  struct measurement *measurement)
{
    measurement->resource = RESOURCE_NET;
    text_set(&measurement->test, "%s", net_test_names[run->request.test]);
    text_set(&measurement->peer, "%s", peer_name(link->job));
    measurement->scope = run->scope;
}

static void announce(const struct net_link *link, const struct net_run *run)
{
    const struct net_request *request = &run->request;
    if (run->scope == SCOPE_CORE)
        progress_activity("%s, %s, core %d", net_test_names[request->test], peer_name(link->job),
                          run->core);
    else
        progress_activity("%s, %s, %s%ju %s%s", net_test_names[request->test], peer_name(link->job),
                          run->final ? "" : "trying ", (uintmax_t)request->flows,
                          request->test == NET_RR ? "client" : "flow",
                          plural((double)request->flows));
}

static void prepare_client(const struct net_link *link, const struct net_run *run,
                           const struct cpu_list *core, struct net_client *client)
{
    const struct net_job *job = link->job;
    *client = (struct net_client){
        .request = run->request,
        .endpoint = {.engine = link->engine, .probe_fd = -1},
        .address = &link->address,
        .token = &link->token,
        .cpus = core->count ? core : &job->request.cpus,
        .slow_start_counts = job->warm_up_seconds <= 0,
        .repeat = link->runs > 0,
    };
    const struct cpu_list *far = core->count ? core : &job->far_cpus;
    for (size_t i = 0; i < far->count && !job->peer; i++)
        LIST_PUSH(client->request.server_cpus, far->ids[i]);
    if (run->final) {
        client->endpoint.headline = run->scope == SCOPE_TOTAL && !job->no_gate && !run->second_try;
        client->endpoint.start_at_ns = job->start_at_ns;
    }
    schema_init(&latency_schema, &client->idle_rtt_ns);
    schema_init(&net_report_schema, &client->local);
    schema_init(&net_report_schema, &client->remote);
    label(link, run, &client->local.figures); // for the gate
}

static struct measurement *record(struct net_link *link, const struct net_run *run,
                                  const struct net_client *client, enum direction direction)
{
    struct measurement *measurement = net_measurement_of(client, direction);
    struct net_detail *net = measurement->net;
    label(link, run, measurement);
    measurement->stage = text_copy(run->stage);
    measurement->offered_share = run->offered_share;
    if (run->searched)
        text_list_add(&measurement->searched, run->searched);
    net->protocol = text_copy(net_protocol_names[link->job->protocol]);
    net->more_load_gain = run->more_load_gain;
    if (!net->bidirectional)
        net->single_flow_bytes_per_second = run->single_flow_bytes_per_second;
    result_add(link->result, measurement);
    diagnose_net(measurement, run->overload);
    if (!run->final)
        measurement_drop_bulk(measurement);
    return measurement;
}

static void note_engines(struct net_link *link, const struct net_client *client)
{
    engine_note_shortfalls((unsigned)client->local.shortfalls, link->result);
    if (link->engine != ENGINE_SYNC &&
        text_equal(client->remote.end.engine, engine_names[ENGINE_SYNC]))
        result_note(link->result, SEVERITY_WARNING, "engine-fallback", peer_name(link->job),
                    "Run `ioceil net` on that machine to see why.",
                    "io_uring is not available to the server at %s. It used plain system calls, "
                    "which cost more CPU.",
                    peer_name(link->job));
}

static struct finding *note_shortage(struct net_link *link, const char *test, const char *side,
                                     const struct net_report *report)
{
    struct error error;
    error_set(&error, report->out_of_room ? ERROR_NO_ROOM : ERROR_OWN_LIMIT, "at the %s, %s", side,
              report->failure);
    return shortage_note(link->result, peer_name(link->job), test, &error);
}

// Says why a run that began did not end well.
static void note_failure(struct net_link *link, const struct net_run *run,
                         const struct net_client *client, const struct measurement *measurement)
{
    const char *peer = peer_name(link->job);
    const char *test = net_test_names[run->request.test];
    const struct net_report *failed = client->local.failure ? &client->local : &client->remote;
    const char *side = client->local.failure ? "client" : "server";
    const char *failure = failed->failure;
    const char *on_stall = measurement ? net_fragment_advice(measurement) : NULL;
    if (!on_stall)
        on_stall = "Check that both ends and the path agree on the MTU, and for a firewall that "
                   "drops large packets.";
    struct finding *finding = NULL;
    if (client->lost || !client->ran)
        finding = result_note(link->result, SEVERITY_FAILURE, "peer-lost", peer,
                              "Check that the server still runs, and the path to it.",
                              "%s did not finish: %s", test, link->error->message);
    else if (failure && (failed->out_of_room || failed->at_own_limit))
        finding = note_shortage(link, test, side, failed);
    else if (failure)
        finding = result_note(link->result, SEVERITY_FAILURE, "io-error", peer,
                              run->request.test == NET_UDP
                                  ? "Check for a firewall, and try --batch 1."
                                  : "Check for a firewall or proxy that cuts connections.",
                              "During %s with %s, the %s failed: %s", test, peer, side, failure);
    else if (client->local.ending == ENDING_STALLED || client->remote.ending == ENDING_STALLED)
        finding =
            result_note(link->result, SEVERITY_FAILURE, "stalled", peer, on_stall,
                        "During %s, data stopped arriving, though %s still answered.", test, peer);
    if (finding && measurement)
        finding_cite(finding, measurement);
}

static int conclude(struct net_link *link, const struct net_run *run,
                    const struct net_client *client, int status, struct net_outcome *outcome)
{
    const bool two_way = net_request_is_two_way(&client->request);
    bool whole = status == 0;
    *outcome = (struct net_outcome){0};
    for (size_t i = 0; client->ran && i < 1U + two_way; i++) {
        const enum direction direction =
            two_way ? (i ? DIRECTION_RECEIVE : DIRECTION_SEND) : client->request.direction;
        struct measurement *measurement = record(link, run, client, direction);
        outcome->measurements[i] = measurement;
        outcome->rate += client->request.test == NET_RR ? measurement->ops_per_second
                                                        : measurement->bytes_per_second;
        whole = whole && !measurement->incomplete;
    }
    note_engines(link, client);
    link->runs += client->ran;
    if (whole && !interrupt_signal())
        return 0;
    const bool declined = !client->ran && !interrupt_signal() &&
                          (link->error->kind == ERROR_REFUSED ||
                           (link->job->protocol == PROTOCOL_IPERF3 && !client->reached));
    if (run->optional && declined)
        return 0;
    const bool never_began =
        !client->ran && !client->lost &&
        (link->runs == 0 || link->error->kind == ERROR_REFUSED || client->reached);
    if (never_began && !interrupt_signal())
        return -1;
    if (!interrupt_signal())
        note_failure(link, run, client, outcome->measurements[0]);
    link->ended = true;
    link->result->complete = false;
    return -1;
}

static int run_once(struct net_link *link, const struct net_run *run, struct net_outcome *outcome)
{
    const struct cpu_list core = {run->scope == SCOPE_CORE, {run->core}};
    struct net_client client;
    prepare_client(link, run, &core, &client);
    announce(link, run);
    const int called = clients[link->job->protocol](&client, link->error);
    const int status = conclude(link, run, &client, called, outcome);
    free(client.request.server_cpus.items);
    schema_clear(&net_report_schema, &client.local);
    schema_clear(&net_report_schema, &client.remote);
    return status;
}

int net_link_run(struct net_link *link, const struct net_run *run, struct net_outcome *outcome)
{
    const int status = run_once(link, run, outcome);
    // Another tool's server may take only one run, and other hosts would not run again with this.
    if (status < 0 || !outcome->measurements[0] ||
        !measurement_was_suspended(outcome->measurements[0]) ||
        link->job->protocol != PROTOCOL_IOCEIL || window_has_gate())
        return status;
    steadiness_note_repeat(link->result, outcome->measurements[0]);
    for (size_t i = 0; i < COUNT_OF(outcome->measurements) && outcome->measurements[i]; i++) {
        outcome->measurements[i]->scope = SCOPE_STEP;
        text_set(&outcome->measurements[i]->stage, "%s", role_names[ROLE_SEARCH]);
    }
    return run_once(link, run, outcome);
}
