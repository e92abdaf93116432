// The matrix of ordered pairs.
#include "jobs/hosts/network.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "diagnose/hosts/slow_host.h"
#include "model/host_loads.h"
#include "model/net_detail.h"

#define MAX_CONFIRMED 16
// A pair this much faster than the one that was searched may need more than was found there.
#define SEARCH_AGAIN_FACTOR 1.5
// Beyond this, pairs keep their figures and sentences but not each end's counters.
#define MAX_DETAILED_HOSTS 16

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
    remote_file(coordinator, remote,
                &(struct filing){SCOPE_HOST, role_names[ROLE_PAIRS], KEEP_NEW_FINDINGS}, &pairs);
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

size_t network_pair_rounds(const struct coordinator *coordinator, size_t hosts)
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
void network_measure_pairs(const struct network *network, const struct round *all)
{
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
