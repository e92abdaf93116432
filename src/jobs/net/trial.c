#include "jobs/net/trial.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/net/net.h"
#include "jobs/net/client.h"
#include "jobs/net/measurement.h"
#include "jobs/serve/server.h"
#include "process/child.h"
#include "run/engine.h"
#include "wire/iperf3.h"

static net_client_protocol *const callers[] = {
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
    return 0;
}

int net_link_open(struct net_link *link, const struct net_job *job, struct result *result,
                  struct error *error)
{
    *link = (struct net_link){job, result, error, .engine = job->request.engine};
    if (engine_choose(&link->engine, result, error) < 0)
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

void net_link_close(struct net_link *link)
{
    if (link->own_server > 0)
        child_end(link->own_server);
}

static const char *peer_name(const struct net_job *job)
{
    return job->peer ? job->peer : "loopback";
}

static void label(const struct net_link *link, const struct net_trial *trial,
                  struct measurement *measurement)
{
    measurement->resource = RESOURCE_NET;
    text_set(&measurement->test, "%s", net_test_names[trial->order.test]);
    text_set(&measurement->peer, "%s", peer_name(link->job));
    measurement->scope = trial->scope;
}

static void announce(const struct net_link *link, const struct net_trial *trial)
{
    const struct net_request *order = &trial->order;
    if (trial->scope == SCOPE_CORE)
        progress_activity("%s, %s, core %d", net_test_names[order->test], peer_name(link->job),
                          trial->core);
    else
        progress_activity("%s, %s, %s%ju %s%s", net_test_names[order->test], peer_name(link->job),
                          trial->final ? "" : "trying ", (uintmax_t)order->flows,
                          order->test == NET_RR ? "client" : "flow", plural((double)order->flows));
}

static void prepare_call(const struct net_link *link, const struct net_trial *trial,
                         const struct cpu_list *core, struct net_client *client)
{
    const struct net_job *job = link->job;
    *client = (struct net_client){
        .order = trial->order,
        .endpoint = {.engine = link->engine, .probe_fd = -1},
        .address = &link->address,
        .token = &link->token,
        .cpus = core->count ? core : &job->request.cpus,
        .slow_start_counts = job->warm_up_seconds <= 0,
        .repeat = link->runs > 0,
    };
    const struct cpu_list *far = core->count ? core : &job->far_cpus;
    for (size_t i = 0; i < far->count && !job->peer; i++)
        LIST_PUSH(client->order.server_cpus, far->ids[i]);
    if (trial->final) {
        client->endpoint.headline =
            trial->scope == SCOPE_TOTAL && !job->no_gate && !trial->second_try;
        client->endpoint.start_at_ns = job->start_at_ns;
        client->endpoint.on_phase = job->on_phase;
        client->endpoint.on_tick = job->on_tick;
        client->endpoint.context = job->context;
    }
    schema_init(&latency_schema, &client->idle_rtt_ns);
    schema_init(&net_report_schema, &client->local);
    schema_init(&net_report_schema, &client->remote);
    label(link, trial, &client->local.figures); // for the gate
}

static struct measurement *record(struct net_link *link, const struct net_trial *trial,
                                  const struct net_client *client, enum direction direction)
{
    struct measurement *measurement = net_measurement_of(client, direction);
    struct net_detail *net = measurement->net;
    label(link, trial, measurement);
    measurement->stage = text_copy(trial->stage);
    measurement->offered_share = trial->offered_share;
    if (trial->searched)
        text_list_add(&measurement->searched, trial->searched);
    net->protocol = text_copy(net_protocol_names[link->job->protocol]);
    net->more_load_gain = trial->more_load_gain;
    if (!net->bidirectional)
        net->single_flow_bytes_per_second = trial->single_flow_bytes_per_second;
    result_add(link->result, measurement);
    diagnose_net(measurement, trial->overload);
    if (!trial->final)
        measurement_drop_bulk(measurement);
    return measurement;
}

static void note_engines(struct net_link *link, const struct net_client *client)
{
    engine_note_shortfalls((unsigned)client->local.shortfalls, link->result);
    if (link->engine != ENGINE_SYNC && text_equal(client->remote.end.engine, "sync"))
        result_note(link->result, SEVERITY_WARNING, "engine-fallback", peer_name(link->job),
                    "Run `ioceil net` on that machine to see why.",
                    "io_uring is not available to the server at %s. It used plain system calls, "
                    "which cost more CPU.",
                    peer_name(link->job));
}

// Says why a run that began did not end well.
static void note_failure(struct net_link *link, const struct net_trial *trial,
                         const struct net_client *client, const struct measurement *measurement)
{
    const char *peer = peer_name(link->job);
    const char *test = net_test_names[trial->order.test];
    const char *failure = client->local.failure ? client->local.failure : client->remote.failure;
    const char *on_stall = measurement ? net_fragment_advice(measurement) : NULL;
    if (!on_stall)
        on_stall = "Check that both ends and the path agree on the MTU, and for a firewall that "
                   "drops large packets.";
    struct finding *finding = NULL;
    if (client->lost || !client->ran)
        finding = result_note(link->result, SEVERITY_FAILURE, "peer-lost", peer,
                              "Check that the server still runs, and the path to it.",
                              "%s did not finish: %s", test, link->error->message);
    else if (failure)
        finding = result_note(link->result, SEVERITY_FAILURE, "io-error", peer,
                              trial->order.test == NET_UDP
                                  ? "Check for a firewall, and try --batch 1."
                                  : "Check for a firewall or proxy that cuts connections.",
                              "During %s with %s, the %s failed: %s", test, peer,
                              client->local.failure ? "client" : "server", failure);
    else if (client->local.ending == ENDING_STALLED || client->remote.ending == ENDING_STALLED)
        finding =
            result_note(link->result, SEVERITY_FAILURE, "stalled", peer, on_stall,
                        "During %s, data stopped arriving, though %s still answered.", test, peer);
    if (finding && measurement)
        finding_cite(finding, measurement);
}

static int conclude(struct net_link *link, const struct net_trial *trial,
                    const struct net_client *client, int status, struct net_outcome *outcome)
{
    const bool two_way = net_request_is_two_way(&client->order);
    bool whole = status == 0;
    *outcome = (struct net_outcome){0};
    for (size_t i = 0; client->ran && i < 1U + two_way; i++) {
        const enum direction direction =
            two_way ? (i ? DIRECTION_RECEIVE : DIRECTION_SEND) : client->order.direction;
        struct measurement *measurement = record(link, trial, client, direction);
        outcome->measurements[i] = measurement;
        outcome->rate += client->order.test == NET_RR ? measurement->ops_per_second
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
    if (trial->optional && declined)
        return 0;
    const bool never_began =
        !client->ran && !client->lost &&
        (link->runs == 0 || link->error->kind == ERROR_REFUSED || client->reached);
    if (never_began && !interrupt_signal())
        return -1;
    if (!interrupt_signal())
        note_failure(link, trial, client, outcome->measurements[0]);
    link->ended = true;
    link->result->complete = false;
    return -1;
}

int net_trial_run(struct net_link *link, const struct net_trial *trial, struct net_outcome *outcome)
{
    const struct cpu_list core = {trial->scope == SCOPE_CORE, {trial->core}};
    struct net_client client;
    prepare_call(link, trial, &core, &client);
    announce(link, trial);
    const int called = callers[link->job->protocol](&client, link->error);
    const int status = conclude(link, trial, &client, called, outcome);
    free(client.order.server_cpus.items);
    schema_clear(&net_report_schema, &client.local);
    schema_clear(&net_report_schema, &client.remote);
    return status;
}
