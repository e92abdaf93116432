#include "jobs/net/measurement.h"

#include "base/text.h"

#include <string.h>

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
    take_window(measurement, &counter->figures);
    if (client->order.test != NET_STREAM)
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
    const struct net_request *order = &client->order;
    struct net_detail *net = measurement->net;
    measurement->engine = text_copy(client->local.end.engine);
    measurement->workers = client->affinity.workers;
    measurement->node = client->local.figures.node;
    FOR_EACH (cpu, client->local.end.cpus)
        LIST_PUSH(measurement->cpus, cpu);
    net->family = text_copy(client->remote_address.any.sa_family == AF_INET ? "IPv4" : "IPv6");
    net->loopback = client->loopback;
    net->same_machine = client->endpoint.same_machine;
    net->bidirectional = net_request_is_two_way(order);
    net->discard = order->discard;
    net->zero_copy = order->zero_copy;
    if (order->test == NET_RR) {
        measurement->clients = order->flows;
        measurement->offered_ops_per_second = order->rate;
        net->request_bytes = order->request_bytes;
        net->response_bytes = order->response_bytes;
        return;
    }
    measurement->streams = order->flows;
    measurement->block_bytes = order->block_bytes;
    net->offered_bytes_per_second = order->rate;
    if (order->test == NET_UDP) {
        measurement->offered_ops_per_second = order->rate / (double)order->block_bytes;
        net->udp.batch = order->batch;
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
    if (client->order.test != NET_RR)
        net->loaded_rtt_ns = client->local.rtt_ns;
    take_figures(measurement, client);
    take_settings(measurement, client);
    take_cost(measurement);
    return measurement;
}
