#include "jobs/explain/traffic.h"

#include "base/text.h"
#include "observe/counters.h"
#include "observe/system.h"
#include "stats/summary.h"

#include <unistd.h>

// A round trip this much above the least, with this many segments out, is a queue in the path.
#define QUEUED_ROUND_TRIP_FACTOR 4
#define QUEUED_ROUND_TRIP_NS 2e6
#define QUEUED_SEGMENTS 10
// Ethernet, IPv4 and TCP with timestamps.
#define HEADER_BYTES 66
#define MAX_GLANCED_CONNECTIONS 8

static struct wire_totals read_wire(pid_t pid)
{
    const struct nic_counters nics = nic_counters_read(pid, NULL);
    return (struct wire_totals){nics.sent_bytes, nics.received_bytes, nics.sent_packets,
                                nics.received_packets, segment_counters_read(pid).retransmitted};
}

void traffic_start(struct traffic *traffic, struct network_use *use, bool attached)
{
    *traffic = (struct traffic){
        .use = use,
        .attached = attached,
        .namespace = network_namespace_of(0),
        .diagnostics = connections_open(0),
        .last_wire = read_wire(0),
    };
    use->sent_bytes = use->received_bytes = use->retransmits = 0;
}

void traffic_count_wire(struct traffic *traffic)
{
    const struct wire_totals now = read_wire(traffic->resident);
    if (!known(now.sent_bytes))
        return;
    traffic->wire.sent_bytes += fmax(now.sent_bytes - traffic->last_wire.sent_bytes, 0);
    traffic->wire.received_bytes += fmax(now.received_bytes - traffic->last_wire.received_bytes, 0);
    traffic->wire.sent_packets += fmax(now.sent_packets - traffic->last_wire.sent_packets, 0);
    traffic->wire.received_packets +=
        fmax(now.received_packets - traffic->last_wire.received_packets, 0);
    traffic->wire.retransmits += fmax(now.retransmits - traffic->last_wire.retransmits, 0);
    traffic->last_wire = now;
}

void traffic_follow(struct traffic *traffic, pid_t pid)
{
    const uint64_t namespace = network_namespace_of(pid);
    // Once in another namespace it stays there: a launcher that was left behind may hold sockets.
    if (!namespace || namespace == network_namespace_of(0))
        return;
    traffic->resident = pid;
    if (namespace == traffic->namespace)
        return;
    if (traffic->diagnostics >= 0)
        close(traffic->diagnostics);
    traffic->diagnostics = connections_open(pid);
    traffic->namespace = namespace;
    traffic->wire = (struct wire_totals){0};
    traffic->others_sent_bytes = traffic->others_received_bytes = 0;
    traffic->last_wire = read_wire(pid);
}

static int compare_cookies(const void *a, const void *b)
{
    const uint64_t first = ((const struct connection *)a)->cookie;
    const uint64_t second = ((const struct connection *)b)->cookie;
    return (first > second) - (first < second);
}

static bool has_backlog(const struct connection *connection)
{
    const bool queued =
        connection->unacknowledged_segments >= QUEUED_SEGMENTS &&
        connection->round_trip_ns >
            QUEUED_ROUND_TRIP_FACTOR * connection->least_round_trip_ns + QUEUED_ROUND_TRIP_NS;
    return !connection->paced && (connection->unsent_bytes > 0 || queued);
}

// The shares of the time since the last sample for which some connection was held up.
struct hold_up {
    double by_path, by_receiver;
};

static void account(struct traffic *traffic, const struct connection *now,
                    const struct connection *before, struct hold_up *held)
{
    struct network_use *use = traffic->use;
    const double sent = now->sent_bytes - before->sent_bytes;
    const double received = now->received_bytes - before->received_bytes;
    *(now->loopback ? &traffic->loopback_sent_bytes : &use->sent_bytes) += sent;
    *(now->loopback ? &traffic->loopback_received_bytes : &use->received_bytes) += received;
    use->retransmits += now->retransmits - before->retransmits;
    if (sent + received > traffic->busiest_bytes) {
        traffic->busiest_bytes = sent + received;
        text_set(&use->peer, "%s", now->peer);
        use->round_trip_ns = now->least_round_trip_ns;
    }
    if (!has_backlog(now))
        return;
    const double busy = now->busy_seconds - before->busy_seconds;
    const double limited = now->receiver_limited_seconds - before->receiver_limited_seconds;
    const double by_receiver = busy > 0 ? CLAMP(limited / busy, 0, 1) : 0;
    held->by_receiver = fmax(held->by_receiver, by_receiver);
    if (!now->loopback)
        held->by_path = fmax(held->by_path, 1 - by_receiver);
}

static const struct connection *find_connection(const struct connection_list *list,
                                                const struct connection *connection)
{
    return list->count
               ? bsearch(connection, list->items, list->count, sizeof *connection, compare_cookies)
               : NULL;
}

static bool is_held(const struct number_list *sockets, const struct connection *connection)
{
    const double inode = (double)connection->inode;
    return sockets->count &&
           bsearch(&inode, sockets->items, sockets->count, sizeof inode, compare_numbers);
}

static void replace_list(struct connection_list *list, struct connection_list latest)
{
    if (latest.count > 0)
        qsort(latest.items, latest.count, sizeof *latest.items, compare_cookies);
    free(list->items);
    *list = latest;
}

static struct hold_up sample_connections(struct traffic *traffic, const struct number_list *sockets)
{
    static const struct connection unopened;
    const bool baseline = traffic->attached && traffic->seconds == 0;
    struct connection_list all = {0};
    struct connection_list own = {0};
    struct connection_list others = {0};
    struct hold_up held = {0};
    size_t continued = 0;
    connections_read(traffic->diagnostics, &all);
    FOR_EACH (connection, all) {
        const struct connection *before = find_connection(&traffic->own, &connection);
        if (before || is_held(sockets, &connection)) {
            continued += before != NULL;
            traffic->use->connections += !before;
            if (!baseline)
                account(traffic, &connection, before ? before : &unopened, &held);
            LIST_PUSH(own, connection);
        } else if (!connection.loopback) {
            before = find_connection(&traffic->others, &connection);
            traffic->others_sent_bytes += before ? connection.sent_bytes - before->sent_bytes : 0;
            traffic->others_received_bytes +=
                before ? connection.received_bytes - before->received_bytes : 0;
            LIST_PUSH(others, connection);
        }
    }
    traffic->churning = continued < traffic->own.count;
    traffic->use->closed += traffic->churning ? traffic->own.count - continued : 0;
    replace_list(&traffic->own, own);
    replace_list(&traffic->others, others);
    free(all.items);
    return held;
}

// What a sample finds stands for all the time since the one before.
static void credit(struct traffic *traffic, struct hold_up held, double seconds)
{
    const double span = seconds - traffic->seconds;
    traffic->observed_seconds += span;
    traffic->backlog_seconds += held.by_path * span;
    traffic->receiver_limited_seconds += held.by_receiver * span;
    traffic->seconds = seconds;
}

void traffic_sample(struct traffic *traffic, struct number_list *sockets, double seconds,
                    bool ended)
{
    struct hold_up held = {0};
    if (sockets->count > 0)
        qsort(sockets->items, sockets->count, sizeof(double), compare_numbers);
    if (traffic->diagnostics >= 0 && sockets->count + traffic->own.count > 0)
        held = sample_connections(traffic, sockets);
    // The connections of an application that has ended say nothing of its last moments.
    if (!ended)
        credit(traffic, held, seconds);
    if (traffic->resident) // its counters vanish with its last process
        traffic_count_wire(traffic);
}

void traffic_glance(struct traffic *traffic, double seconds)
{
    const struct connection_list *own = &traffic->own;
    if (own->count == 0 || own->count > MAX_GLANCED_CONNECTIONS || traffic->churning)
        return;
    struct connection_list latest = {0};
    for (size_t i = 0; i < own->count; i++)
        connections_read_again(traffic->diagnostics, &own->items[i], &latest);
    // One that has closed may have a successor, which only a full sample finds.
    if (latest.count != own->count) {
        free(latest.items);
        return;
    }
    struct hold_up held = {0};
    for (size_t i = 0; i < latest.count; i++)
        account(traffic, &latest.items[i], &own->items[i], &held);
    credit(traffic, held, seconds);
    replace_list(&traffic->own, latest);
}

void traffic_finish(struct traffic *traffic)
{
    struct network_use *use = traffic->use;
    const struct wire_totals *wire = &traffic->wire;
    use->unclaimed_sent_bytes = fmax(wire->sent_bytes - HEADER_BYTES * wire->sent_packets -
                                         use->sent_bytes - traffic->others_sent_bytes,
                                     0);
    use->unclaimed_received_bytes =
        fmax(wire->received_bytes - HEADER_BYTES * wire->received_packets - use->received_bytes -
                 traffic->others_received_bytes,
             0);
    if (use->connections > 0) {
        use->loopback_bytes = fmax(traffic->loopback_sent_bytes, traffic->loopback_received_bytes);
        use->backlog_share = traffic->backlog_seconds / traffic->observed_seconds;
        use->receiver_limited_share = traffic->receiver_limited_seconds / traffic->observed_seconds;
    }
    if (traffic->diagnostics >= 0)
        close(traffic->diagnostics);
    else
        use->sent_bytes = use->received_bytes = use->retransmits = NAN;
    free(traffic->own.items);
    free(traffic->others.items);
}
