// The network: every ordered pair, all hosts at once, many to one, and rr to more and more servers.
#include "jobs/hosts/network.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/total.h"
#include "jobs/serve/server.h"
#include "model/host_loads.h"

#define MAX_TO_ONE (SERVER_MAX_SESSIONS - 4)

static bool runs_test(const struct coordinator *coordinator, enum net_test test)
{
    if (survey_has_matrix(coordinator))
        return test == NET_STREAM;
    const bool rr = coordinator_has(coordinator, "request") ||
                    coordinator_has(coordinator, "response") ||
                    coordinator_has(coordinator, "clients");
    return coordinator_tests(coordinator, net_test_names[test], test == (rr ? NET_RR : NET_STREAM));
}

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
    FOR_EACH (member, *round)
        member_file(coordinator, member, &(struct filing){SCOPE_STEP, pattern}, &parts);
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
static struct member *opposite_of(const struct round *all, size_t position)
{
    return all->items[(position + all->count / 2) % all->count];
}

static void measure_all_at_once(const struct network *network, struct round *all)
{
    const struct result *result = network->coordinator->result;
    for (size_t i = 0; i < all->count; i++)
        network->clients[all->items[i]->index].server = opposite_of(all, i);
    const size_t first = measure_at_once(network, all, role_names[ROLE_TOGETHER], 0);
    for (size_t load = 0; first + load < result->cluster->rounds.count; load++) {
        double alone = 0;
        FOR_EACH (member, *all) {
            const struct client *client = &network->clients[member->index];
            alone += client->server == client->opposite && load < client->opposite_rates.count
                         ? client->opposite_rates.items[load]
                         : NAN;
        }
        struct cluster_round *record = result->cluster->rounds.items[first + load];
        record->efficiency = round_rate(result, record) / alone;
    }
}

static void measure_many_to_one(const struct network *network, struct round *all)
{
    const struct cluster *cluster = network->coordinator->result->cluster;
    struct round many = {all->items + 1, MIN(all->count - 1, MAX_TO_ONE)};
    FOR_EACH (member, many)
        network->clients[member->index].server = all->items[0];
    for (size_t i = measure_at_once(network, &many, role_names[ROLE_MANY_TO_ONE], 1);
         i < cluster->rounds.count; i++)
        cluster->rounds.items[i]->receiver = text_copy(all->items[0]->name);
}

// The load machines must outnumber the servers, or it is they that are measured.
static size_t most_servers(size_t hosts)
{
    return MIN(MIN(hosts / 2, MAX(hosts / 4, 3)), MAX_TO_ONE / 3);
}

// 1, 2, 3, 4, 6, 9...
static size_t more_servers(size_t servers, size_t most)
{
    return servers == most ? most + 1 : MIN(MAX(servers + 1, servers * 3 / 2), most);
}

// The same load machines each time, dealt out among the servers.
static void measure_servers(const struct network *network, struct round *all)
{
    const struct result *result = network->coordinator->result;
    const size_t most = most_servers(all->count);
    struct round load = {all->items + most, MIN(all->count - most, MAX_TO_ONE)};
    const size_t with_one = result->cluster->rounds.count;
    size_t loads = 0;
    for (size_t servers = 1; servers <= most && !interrupt_signal();
         servers = more_servers(servers, most)) {
        for (size_t i = 0; i < load.count; i++)
            network->clients[load.items[i]->index].server = all->items[i % servers];
        const size_t first = measure_at_once(network, &load, role_names[ROLE_SERVERS], servers);
        struct cluster_round **records = result->cluster->rounds.items;
        const size_t made = result->cluster->rounds.count - first;
        loads = servers == 1 ? made : loads;
        for (size_t i = 0; made == loads && i < loads; i++)
            records[first + i]->efficiency = round_rate(result, records[first + i]) /
                                             round_rate(result, records[with_one + i]) /
                                             (double)servers;
    }
}

static bool has_many_to_one(const struct coordinator *coordinator, enum net_test test, size_t hosts)
{
    return test != NET_RR && hosts > 2 && !coordinator_skips(coordinator, PART_MANY_TO_ONE);
}

static bool has_servers(const struct coordinator *coordinator, enum net_test test, size_t hosts)
{
    return test == NET_RR && hosts > 2 && !coordinator_skips(coordinator, PART_SERVERS);
}

static void regather(const struct coordinator *coordinator, struct round *all)
{
    free(all->items);
    *all = coordinator_hosts(coordinator);
}

static void measure_test(struct coordinator *coordinator, enum net_test test)
{
    const struct network network = {coordinator, test,
                                    alloc_zeroed(coordinator->agents.count, sizeof(struct client))};
    struct round all = coordinator_hosts(coordinator);
    for (size_t i = 0; i < all.count; i++)
        network.clients[all.items[i]->index].opposite = opposite_of(&all, i);
    network_measure_pairs(&network, &all);
    regather(coordinator, &all);
    if (all.count > 1)
        measure_all_at_once(&network, &all);
    regather(coordinator, &all);
    if (has_many_to_one(coordinator, test, all.count))
        measure_many_to_one(&network, &all);
    if (has_servers(coordinator, test, all.count))
        measure_servers(&network, &all);
    for (size_t i = 0; i < coordinator->agents.count; i++)
        free(network.clients[i].opposite_rates.items);
    free(network.clients);
    free(all.items);
}

void measure_network(struct coordinator *coordinator)
{
    coordinator_serve(coordinator, NULL);
    for (enum net_test test = 0; net_test_names[test] && !interrupt_signal(); test++)
        if (runs_test(coordinator, test))
            measure_test(coordinator, test);
}

static void plan_test(struct coordinator *coordinator, enum net_test test, size_t hosts)
{
    const char *name = net_test_names[test];
    const double each = coordinator->seconds + ROUND_EXTRA_SECONDS;
    const size_t rounds = network_pair_rounds(coordinator, hosts);
    if (rounds)
        coordinator_plan(coordinator, name, (double)(2 * rounds + 2) * each,
                         "run %zu round%s of disjoint pairs, each way in turn", rounds,
                         plural((double)rounds));
    coordinator_plan(coordinator, name, each, "send from all %zu hosts at once", hosts);
    if (has_many_to_one(coordinator, test, hosts))
        coordinator_plan(coordinator, name, each, "send from %zu hosts to one",
                         MIN(hosts - 1, (size_t)MAX_TO_ONE));
    const size_t most = has_servers(coordinator, test, hosts) ? most_servers(hosts) : 0;
    for (size_t servers = 1; servers <= most; servers = more_servers(servers, most))
        coordinator_plan(coordinator, name, each, "load %zu server%s from %zu hosts", servers,
                         plural((double)servers), MIN(hosts - most, (size_t)MAX_TO_ONE));
}

// The dry run of the user's own options brings out each host's refusals. It reaches no peer.
void plan_network(struct coordinator *coordinator)
{
    struct round all = coordinator_hosts(coordinator);
    FOR_EACH (member, all) {
        struct agent_order *order = survey_has_matrix(coordinator)
                                        ? network_order(coordinator, member, NET_STREAM)
                                        : member_order(coordinator, member, "net", "dry-run");
        order->brief = true;
        order_option(order, "dry-run", NULL);
        order_operand(order, "peer.invalid");
    }
    round_run(coordinator, &all);
    regather(coordinator, &all);
    for (enum net_test test = 0; net_test_names[test] && all.count > 1; test++)
        if (runs_test(coordinator, test))
            plan_test(coordinator, test, all.count);
    free(all.items);
}
