// One host's run against another, with what its first search found.
#include "jobs/hosts/network.h"

#include "base/text.h"
#include "model/quantity.h"

#include <string.h>

struct agent_request *network_request(const struct coordinator *coordinator, struct remote *remote,
                                      enum net_test test)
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

void network_run(const struct network *network, struct round *round)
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
