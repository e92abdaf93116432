// The network: every ordered pair, all hosts at once, many to one, and rr to more and more servers.
#include "jobs/hosts/network.h"

#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/total.h"
#include "jobs/serve/server.h"
#include "model/host_loads.h"

#define MAX_TO_ONE (SERVER_MAX_SESSIONS - 4)

// Runs the round, records a total for each load, and returns the position of the first record.
static size_t measure_at_once(const struct network *network, struct round *round,
                              const char *pattern, uint64_t servers)
{
    struct coordinator *coordinator = network->coordinator;
    const size_t first = coordinator->result->cluster->rounds.count;
    struct selection parts = {0};
    progress_activity("%s: %s, from %zu hosts", net_test_names[network->test], pattern,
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

static void measure_pairs(const struct round_step *step)
{
    struct network *network = step->state;
    const struct round *all = gather(network);
    for (size_t i = 0; i < all->count; i++)
        network->clients[all->items[i]->index].opposite = opposite_of(all, i);
    network_measure_pairs(network, all);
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
    const size_t first = measure_at_once(network, all, role_names[ROLE_TOGETHER], 0);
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
    for (size_t i = measure_at_once(network, &many, role_names[ROLE_MANY_TO_ONE], 1);
         i < cluster->rounds.count; i++)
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
    const size_t first = measure_at_once(network, &load, role_names[ROLE_SERVERS], servers);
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
