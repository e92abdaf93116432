// The network: every ordered pair, all hosts at once, many to one, and rr to more and more servers.
#include "jobs/hosts/coordinator.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/hosts.h"
#include "diagnose/hosts/total.h"
#include "jobs/net/job.h"
#include "jobs/serve/server.h"
#include "model/host_loads.h"
#include "model/net_detail.h"
#include "model/quantity.h"

#include <string.h>

#define MAX_TO_ONE (SERVER_MAX_SESSIONS - 4)
#define MAX_CONFIRMED 16
// A pair this much faster than the one that was searched may need more than was found there.
#define SEARCH_AGAIN_FACTOR 1.5
// Beyond this, pairs keep their figures and sentences but not each end's counters.
#define MAX_DETAILED_HOSTS 16

// What a host's one search found. Zero is left to the next run.
struct found {
    uint64_t streams, clients, workers;
    double rate;
};

struct client {
    struct remote *server;
    struct found found;
    bool reused, has_run;
    struct remote *opposite;           // its server when all run at once
    struct number_list opposite_rates; // what that pair reached in the matrix, for each load
};

struct network {
    struct coordinator *coordinator;
    enum net_test test;
    struct client *clients; // one for each host
    struct round hosts;
    struct {
        size_t first, count;
    } one_server; // the cluster's rounds that more servers are compared with
};

// The user's options that apply to this test, without a peer.
static struct agent_request *network_request(const struct coordinator *coordinator,
                                             struct remote *remote, enum net_test test)
{
    static const char *const not_for[] = {
        [NET_STREAM] = "test|time|dry-run|per-core|request|response|clients|batch",
        [NET_RR] = "test|time|dry-run|per-core|streams|reverse|bidir|block|discard|zero-copy|batch",
        [NET_UDP] =
            "test|time|dry-run|per-core|request|response|clients|bidir|congestion|zero-copy",
    };
    struct agent_request *request =
        coordinator->job->net_is_part
            ? remote_request_with(coordinator, remote, "net", "cpus|workers|engine")
            : remote_request(coordinator, remote, "net", not_for[test]);
    request_option(request, "test", net_test_names[test]);
    request_number(request, "time", coordinator->seconds, "s");
    return request;
}

static void request_flow(const struct network *network, struct remote *remote)
{
    const struct coordinator *coordinator = network->coordinator;
    struct client *client = &network->clients[remote->index];
    struct agent_request *request = network_request(coordinator, remote, network->test);
    const struct found *found = &client->found;
    if (found->streams)
        request_number(request, "streams", (double)found->streams, "");
    if (found->clients)
        request_number(request, "clients", (double)found->clients, "");
    if (found->workers && !coordinator_has(coordinator, "workers"))
        request_number(request, "workers", (double)found->workers, "");
    if (!client->has_run && coordinator_has(coordinator, "per-core") &&
        !coordinator->job->net_is_part)
        request_option(request, "per-core", NULL);
    request->brief = client->has_run;
    client->reused = found->streams || found->clients;
    text_set(&request->token, "%s", coordinator->token.text);
    request_operand(request, client->server->record->address);
    request_alias(request, client->server->record->address, client->server->name);
}

static void learn(struct client *client, struct result *own)
{
    struct found *found = &client->found;
    client->has_run = true;
    FOR_EACH (figure, own->measurements) {
        if (figure->scope != SCOPE_TOTAL || !measurement_is_sound(figure))
            continue;
        const char *name = figure->clients ? "clients" : "streams";
        if (client->reused) {
            text_list_add(&figure->searched, name);
        } else if (text_list_has(&figure->searched, name)) {
            found->streams = figure->clients ? 0 : MAX(found->streams, figure->streams);
            found->clients = MAX(found->clients, figure->clients);
            found->workers = MAX(found->workers, figure->workers);
            found->rate = fmax(found->rate, rate_of(figure));
        }
    }
}

// The advice that goes with `net HOST` is to start a server there, which is not the trouble here.
static void explain_no_connection(const struct remote *remote, const struct remote *server)
{
    FOR_EACH (finding, remote->result->findings) {
        if (!text_equal(finding->id, "unfinished") || !finding->message ||
            remote->result->measurements.count > 0)
            continue;
        char *advice = strstr(finding->message, ". ");
        if (advice)
            advice[1] = '\0';
        text_set(&finding->id, "peer-lost");
        text_set(&finding->subject, "%s", server->name);
        text_set(&finding->advice,
                 "Let the hosts reach %s through any firewall, or list it as %s=ADDRESS[:PORT].",
                 server->record->address, server->name);
    }
}

// Runs each remote of the round against its client's `server`. The results are left to be filed.
static void network_run(const struct network *network, struct round *round)
{
    FOR_EACH (remote, *round)
        request_flow(network, remote);
    round_run(network->coordinator, round);
    FOR_EACH (remote, *round) {
        struct client *client = &network->clients[remote->index];
        // The server's loss has been reported, and each client's word of it would add nothing.
        if (remote->result && client->server->state == REMOTE_GONE)
            schema_free_list(&finding_schema, &remote->result->findings);
        if (!remote->result)
            continue;
        explain_no_connection(remote, client->server);
        learn(client, remote->result);
    }
}

// Runs the round, records a total for each load, and returns the position of the first record.
static size_t measure_at_once(const struct network *network, struct round *round, enum role pattern,
                              uint64_t servers)
{
    struct coordinator *coordinator = network->coordinator;
    const size_t first = coordinator->result->cluster->rounds.count;
    struct selection parts = {0};
    progress_activity("%s: %s, from %zu hosts", net_test_names[network->test], role_names[pattern],
                      round->count);
    network_run(network, round);
    FOR_EACH (remote, *round)
        remote_file(coordinator, remote, &(struct filing){SCOPE_STEP, pattern}, &parts);
    struct host_loads loads = host_loads_sort(&parts);
    FOR_EACH (load, loads) {
        struct measurement *total = total_over_common_window(&load);
        struct cluster_round *record = round_record(coordinator, round, pattern, total);
        record->servers = servers;
        total->nodes = servers ? servers : total->nodes;
    }
    coordinator_slim(coordinator, &parts);
    host_loads_free(&loads);
    free((void *)parts.items);
    return first;
}

static double round_rate(const struct result *result, const struct cluster_round *record)
{
    return rate_of(result_measurement(result, record->measurement));
}

// Half way round the list, so that in a list by rack every flow crosses the middle.
static struct remote *opposite_of(const struct round *all, size_t position)
{
    return all->items[(position + all->count / 2) % all->count];
}

// The hosts that are still there.
static struct round *gather(struct network *network)
{
    free(network->hosts.items);
    network->hosts = coordinator_hosts(network->coordinator);
    return &network->hosts;
}

static bool outran_search(const struct client *client, const struct result *own)
{
    FOR_EACH (figure, own->measurements)
        if (client->reused && rate_of(figure) > SEARCH_AGAIN_FACTOR * client->found.rate)
            return true;
    return false;
}

static void file_pair(const struct network *network, struct remote *remote)
{
    struct coordinator *coordinator = network->coordinator;
    struct client *client = &network->clients[remote->index];
    struct selection pairs = {0};
    remote_file(coordinator, remote, &(struct filing){SCOPE_HOST, ROLE_PAIRS, KEEP_NEW_FINDINGS},
                &pairs);
    coordinator_slim(coordinator, &pairs);
    if (client->server == client->opposite)
        client->opposite_rates.count = 0;
    FOR_EACH (pair, pairs) {
        if (client->server == client->opposite)
            LIST_PUSH(client->opposite_rates, rate_of(pair));
        if (pair->net && coordinator->agents.count > MAX_DETAILED_HOSTS) {
            schema_clear(&net_end_schema, &pair->net->local);
            schema_clear(&net_end_schema, &pair->net->remote);
        }
    }
    free((void *)pairs.items);
}

static void measure_pairs_once(const struct network *network, struct round *round)
{
    struct round again = {0};
    network_run(network, round);
    FOR_EACH (remote, *round) {
        struct client *client = &network->clients[remote->index];
        if (remote->result && outran_search(client, remote->result)) {
            client->found = (struct found){0};
            LIST_PUSH(again, remote);
        } else {
            file_pair(network, remote);
        }
    }
    network_run(network, &again);
    FOR_EACH (remote, again)
        file_pair(network, remote);
    free(again.items);
}

// With an odd number of hosts, each sits out one round.
static size_t all_pair_rounds(size_t hosts)
{
    return hosts < 2 ? 0 : hosts - 1 + hosts % 2;
}

static size_t network_pair_rounds(const struct coordinator *coordinator, size_t hosts)
{
    const uint64_t asked = coordinator->job->pair_rounds;
    return coordinator_skips(coordinator, PART_PAIRS)
               ? 0
               : MIN(all_pair_rounds(hosts), asked ? asked : hosts);
}

// A round-robin tournament: in round R, positions meet whose numbers add up to R, and the position
// that would meet itself meets the last host instead.
static size_t opponent(size_t position, size_t number, size_t hosts)
{
    const size_t circle = all_pair_rounds(hosts);
    const size_t other = (number + circle - position) % circle;
    return other == position ? circle : other;
}

static struct remote *remote_named(const struct round *all, const char *name)
{
    FOR_EACH (remote, *all)
        if (text_equal(remote->name, name))
            return remote;
    return NULL;
}

static void demote(const struct network *network, const struct measurement *pair)
{
    FOR_EACH (figure, network->coordinator->result->measurements)
        if (figure->scope == SCOPE_HOST && load_is_pair(figure) &&
            text_equal(figure->test, pair->test) && text_equal(figure->host, pair->host) &&
            text_equal(figure->peer, pair->peer))
            figure->scope = SCOPE_STEP;
}

// Among so many windows some meet a passing disturbance. So a link that seems slow is measured
// again, with no other pair running, and the second figure stands whichever is higher.
static void confirm_slow_links(const struct network *network, const struct round *all)
{
    struct host_loads loads = host_loads_of(network->coordinator->result);
    struct selection slow = {0};
    FOR_EACH (load, loads)
        if (load_is_pair(load.items[0]) &&
            text_equal(load.items[0]->test, net_test_names[network->test]))
            find_slow_links(&load, &slow);
    for (size_t i = 0; i < MIN(slow.count, MAX_CONFIRMED) && !interrupt_signal(); i++) {
        const struct measurement *pair = slow.items[i];
        struct remote *client = remote_named(all, pair->host);
        struct remote *server = remote_named(all, pair->peer);
        if (pair->scope != SCOPE_HOST || !client || !server || server->state == REMOTE_GONE)
            continue;
        network->clients[client->index].server = server;
        progress_activity("%s from %s to %s again", pair->test, client->name, server->name);
        network_run(network, &(struct round){&client, 1});
        if (client->result && client->result->complete)
            demote(network, pair);
        else if (client->result)
            schema_free_list(&measurement_schema, &client->result->measurements);
        file_pair(network, client);
    }
    free((void *)slow.items);
    host_loads_free(&loads);
}

// No host is in two pairs at once, nor sends while it receives.
static void measure_pairs(const struct round_step *step)
{
    struct network *network = step->state;
    const struct round *all = gather(network);
    for (size_t i = 0; i < all->count; i++)
        network->clients[all->items[i]->index].opposite = opposite_of(all, i);
    const size_t rounds = network_pair_rounds(network->coordinator, all->count);
    for (size_t leg = 0; leg < 2 * rounds && !interrupt_signal(); leg++) {
        struct round round = {0};
        for (size_t position = 0; position < all_pair_rounds(all->count); position++) {
            const size_t other = opponent(position, leg / 2, all->count);
            if (other < position || other >= all->count ||
                all->items[position]->state == REMOTE_GONE ||
                all->items[other]->state == REMOTE_GONE)
                continue;
            struct remote *client = all->items[leg % 2 ? other : position];
            network->clients[client->index].server = all->items[leg % 2 ? position : other];
            LIST_PUSH(round, client);
        }
        progress_activity("%s between pairs: round %zu of %zu", net_test_names[network->test],
                          leg / 2 + 1, rounds);
        measure_pairs_once(network, &round);
        free(round.items);
    }
    confirm_slow_links(network, all);
}

static void measure_all_at_once(const struct round_step *step)
{
    struct network *network = step->state;
    struct round *all = gather(network);
    if (all->count < 2)
        return;
    const struct result *result = network->coordinator->result;
    for (size_t i = 0; i < all->count; i++)
        network->clients[all->items[i]->index].server = opposite_of(all, i);
    const size_t first = measure_at_once(network, all, ROLE_TOGETHER, 0);
    for (size_t load = 0; first + load < result->cluster->rounds.count; load++) {
        double alone = 0;
        FOR_EACH (remote, *all) {
            const struct client *client = &network->clients[remote->index];
            alone += client->server == client->opposite && load < client->opposite_rates.count
                         ? client->opposite_rates.items[load]
                         : NAN;
        }
        struct cluster_round *record = result->cluster->rounds.items[first + load];
        record->efficiency = round_rate(result, record) / alone;
    }
}

static void measure_many_to_one(const struct round_step *step)
{
    struct network *network = step->state;
    const struct round *all = gather(network);
    if (all->count <= 2)
        return;
    const struct cluster *cluster = network->coordinator->result->cluster;
    struct round many = {all->items + 1, MIN(all->count - 1, MAX_TO_ONE)};
    FOR_EACH (remote, many)
        network->clients[remote->index].server = all->items[0];
    for (size_t i = measure_at_once(network, &many, ROLE_MANY_TO_ONE, 1); i < cluster->rounds.count;
         i++)
        cluster->rounds.items[i]->receiver = text_copy(all->items[0]->name);
}

// The load machines must outnumber the servers, or it is they that are measured.
static size_t max_servers(size_t hosts)
{
    return MIN(MIN(hosts / 2, MAX(hosts / 4, 3)), MAX_TO_ONE / 3);
}

// 1, 2, 3, 4, 6, 9...
static size_t more_servers(size_t servers, size_t most)
{
    return servers == most ? most + 1 : MIN(MAX(servers + 1, servers * 3 / 2), most);
}

// The same load machines each time, dealt out among the servers.
static void measure_servers(const struct round_step *step)
{
    struct network *network = step->state;
    const struct result *result = network->coordinator->result;
    const size_t servers = step->servers;
    const struct round *all = servers == 1 ? gather(network) : &network->hosts;
    const size_t most = max_servers(all->count);
    if (all->count <= 2 || servers > most)
        return;
    struct round load = {all->items + most, MIN(all->count - most, MAX_TO_ONE)};
    for (size_t i = 0; i < load.count; i++)
        network->clients[load.items[i]->index].server = all->items[i % servers];
    const size_t first = measure_at_once(network, &load, ROLE_SERVERS, servers);
    struct cluster_round **records = result->cluster->rounds.items;
    const size_t made = result->cluster->rounds.count - first;
    if (servers == 1) {
        network->one_server.first = first;
        network->one_server.count = made;
    }
    for (size_t i = 0; made == network->one_server.count && i < made; i++)
        records[first + i]->efficiency =
            round_rate(result, records[first + i]) /
            round_rate(result, records[network->one_server.first + i]) / (double)servers;
}

static void release(void *state)
{
    struct network *network = state;
    for (size_t i = 0; i < network->coordinator->agents.count; i++)
        free(network->clients[i].opposite_rates.items);
    free(network->clients);
    free(network->hosts.items);
}

static void add_test(struct coordinator *coordinator, enum net_test test, size_t hosts)
{
    struct network *network = steps_share(&coordinator->steps, sizeof *network, release);
    *network = (struct network){coordinator, test,
                                alloc_zeroed(coordinator->agents.count, sizeof(struct client))};
    const char *name = net_test_names[test];
    const double each = coordinator->seconds + ROUND_EXTRA_SECONDS;
    const size_t rounds = network_pair_rounds(coordinator, hosts);
    if (rounds)
        coordinator_add(coordinator, measure_pairs, network, name, (double)(2 * rounds + 2) * each,
                        "run %zu round%s of disjoint pairs, each way in turn", rounds,
                        plural((double)rounds));
    coordinator_add(coordinator, measure_all_at_once, network, name, each,
                    "send from all %zu hosts at once", hosts);
    if (hosts > 2 && test != NET_RR && !coordinator_skips(coordinator, PART_MANY_TO_ONE))
        coordinator_add(coordinator, measure_many_to_one, network, name, each,
                        "send from %zu hosts to one", MIN(hosts - 1, (size_t)MAX_TO_ONE));
    if (hosts <= 2 || test != NET_RR || coordinator_skips(coordinator, PART_SERVERS))
        return;
    const size_t most = max_servers(hosts);
    for (size_t servers = 1; servers <= most; servers = more_servers(servers, most))
        coordinator_add(coordinator, measure_servers, network, name, each,
                        "load %zu server%s from %zu hosts", servers, plural((double)servers),
                        MIN(hosts - most, (size_t)MAX_TO_ONE))
            ->servers = servers;
}

static void start_servers(const struct round_step *step)
{
    coordinator_serve(step->state, NULL);
}

// The hosts' dry run reaches no peer.
void add_network_rounds(struct coordinator *coordinator)
{
    const struct choice_list *tests = &coordinator->job->net_tests;
    struct round all = coordinator_hosts(coordinator);
    FOR_EACH (remote, all) {
        struct agent_request *request = coordinator->job->net_is_part
                                            ? network_request(coordinator, remote, NET_STREAM)
                                            : remote_request(coordinator, remote, "net", "dry-run");
        request->brief = true;
        request_option(request, "dry-run", NULL);
        request_operand(request, "peer.invalid");
    }
    round_run(coordinator, &all);
    free(all.items);
    const size_t hosts = agents_count(&coordinator->agents, REMOTE_IDLE);
    if (hosts < 2)
        return;
    coordinator_add(coordinator, start_servers, coordinator, NULL, 0, "start the servers");
    for (size_t i = 0; i < tests->count; i++)
        add_test(coordinator, tests->items[i], hosts);
}
