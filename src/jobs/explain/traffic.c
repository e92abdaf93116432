#include "jobs/explain/traffic.h"

#include "base/text.h"
#include "observe/counters.h"
#include "observe/system.h"
#include "stats/summary.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

// Ethernet, IPv4 and TCP with timestamps.
#define HEADER_BYTES 66
#define GLANCED_CONNECTIONS 4
#define MAX_PEERS 64
#define OTHER_PEERS "others"

// A round trip this much above the least, with this many segments out, is a queue in the path.
#define QUEUED_ROUND_TRIP_FACTOR 4
#define QUEUED_ROUND_TRIP_NS 2e6
#define QUEUED_SEGMENTS 10
// A connection that has been silent for this long is not in use.
#define SILENT_SECONDS 1.0
// Data that arrives at this rate, with pauses no longer than a few ticks, is a stream.
#define STREAM_BYTES_PER_SECOND 100e3
#define STREAM_PAUSE_SECONDS 0.02
#define STREAM_ASYMMETRY 8
#define RECENT_SECONDS 0.2
// Two offloaded segments.
#define UNREAD_BYTES (128.0 * 1024)
// A first request is no longer than this.
#define FIRST_REQUEST_SEGMENTS 2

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
            QUEUED_ROUND_TRIP_FACTOR * connection->min_round_trip_ns + QUEUED_ROUND_TRIP_NS;
    return !connection->paced && (connection->unsent_bytes > 0 || queued);
}

// Whether the last data went out, and not in. The kernel keeps those times in ticks. Within one,
// a far end that replies at once acknowledges with its reply, and one that takes its time does not.
static bool spoke_last(const struct own_connection *own, const struct connection *now)
{
    if (now->unread_bytes > 0)
        return false;
    if (now->seconds_since_sent != now->seconds_since_received)
        return now->seconds_since_sent < now->seconds_since_received;
    return now->unacknowledged_segments > 0 || own->bare_acks >= own->received_segments / 2;
}

// A stream that the application is slow to read is not what it waits for.
static bool is_streaming(const struct own_connection *own, const struct connection *now)
{
    const double rate = own->recent.received_bytes / own->recent.seconds;
    return rate > STREAM_BYTES_PER_SECOND && now->unread_bytes <= UNREAD_BYTES &&
           own->recent.received_segments > STREAM_ASYMMETRY * own->recent.sent_segments &&
           now->seconds_since_received <= STREAM_PAUSE_SECONDS;
}

// `now` was read `span` seconds after `own->latest`.
static void connection_count(struct own_connection *own, const struct connection *now, double span)
{
    const struct connection *before = &own->latest;
    const double kept = exp(-span / RECENT_SECONDS);
    const double segments = now->received_segments - before->received_segments;
    own->bare_acks += now->bare_acks - before->bare_acks;
    own->received_segments += segments;
    own->recent.seconds = kept * own->recent.seconds + span;
    own->recent.received_bytes =
        kept * own->recent.received_bytes + now->received_bytes - before->received_bytes;
    own->recent.received_segments = kept * own->recent.received_segments + segments;
    own->recent.sent_segments =
        kept * own->recent.sent_segments + now->sent_segments - before->sent_segments;
}

// What it is doing, from two readings. connection_count comes first.
static enum connection_state connection_state_of(bool serving, const struct own_connection *own,
                                                 const struct connection *now)
{
    const struct connection *before = &own->latest;
    if (now->connecting)
        return CONNECTION_UNANSWERED;
    if (now->unsent_bytes > 0 && now->unsent_bytes < now->segment_bytes &&
        now->unacknowledged_segments == 1)
        return CONNECTION_HELD;
    if (has_backlog(now)) {
        const double busy = now->busy_seconds - before->busy_seconds;
        const double limited = now->receiver_limited_seconds - before->receiver_limited_seconds;
        if (limited > busy / 2)
            return CONNECTION_RECEIVER_FULL;
        if (!now->loopback)
            return CONNECTION_BACKLOG;
    }
    if (fmin(now->seconds_since_sent, now->seconds_since_received) > SILENT_SECONDS)
        return CONNECTION_UNUSED;
    if (is_streaming(own, now))
        return CONNECTION_STREAMING;
    // What goes one way only, such as a log, expects no answer.
    const bool converses = now->sent_segments > 0 && (now->received_segments > 0 ||
                                                      now->sent_segments <= FIRST_REQUEST_SEGMENTS);
    return converses && spoke_last(own, now) != serving ? CONNECTION_UNANSWERED
                                                        : CONNECTION_BETWEEN_REQUESTS;
}

static void account(struct traffic *traffic, struct own_connection *own,
                    const struct connection *now, double seconds)
{
    const struct connection *before = &own->latest;
    struct network_use *use = traffic->use;
    struct peer_account *peer = &traffic->peers.items[own->peer];
    const double sent = now->sent_bytes - before->sent_bytes;
    const double received = now->received_bytes - before->received_bytes;
    *(now->loopback ? &traffic->loopback_sent_bytes : &use->sent_bytes) += sent;
    *(now->loopback ? &traffic->loopback_received_bytes : &use->received_bytes) += received;
    use->retransmits += now->retransmits - before->retransmits;
    if (sent + received > traffic->busiest_bytes) {
        traffic->busiest_bytes = sent + received;
        text_set(&use->peer, "%s", now->peer);
        use->round_trip_ns = now->min_round_trip_ns;
    }
    peer->use->sent_bytes += sent;
    peer->use->received_bytes += received;
    peer->use->exchanges += fmax(fmin(now->sent_segments, now->received_segments) -
                                     fmin(before->sent_segments, before->received_segments),
                                 0);
    if (sent + received > peer->busiest_bytes && !now->connecting) {
        peer->busiest_bytes = sent + received;
        peer->use->round_trip_ns = now->min_round_trip_ns;
    }
    connection_count(own, now, seconds - own->read_seconds);
    own->used |= sent + received > 0 || now->connecting;
    // One that its owner has closed stands for its successor until the next scan.
    const bool closed =
        now->inode == 0 && own->state != CONNECTION_UNUSED && now->unsent_bytes == 0;
    traffic->churning |= closed;
    if (seconds > own->read_seconds && !closed)
        own->state = own->used || now->unsent_bytes > 0
                         ? connection_state_of(peer->use->serving, own, now)
                         : CONNECTION_UNUSED;
    if (own->state == CONNECTION_UNANSWERED) {
        peer->ages++;
        peer->age_seconds +=
            now->connecting ? 0 : fmin(now->seconds_since_sent, now->seconds_since_received);
    }
    own->latest = *now;
    own->read_seconds = seconds;
}

// Works on either sort of list, since an own_connection starts with its connection.
static void *find_connection(const struct connection *connection, void *items, size_t count,
                             size_t size)
{
    return count ? bsearch(connection, items, count, size, compare_cookies) : NULL;
}

static bool is_held(const struct number_list *sockets, const struct connection *connection)
{
    const double inode = (double)connection->inode;
    return sockets->count &&
           bsearch(&inode, sockets->items, sockets->count, sizeof inode, compare_numbers);
}

static bool has_port(const struct number_list *ports, uint16_t port)
{
    FOR_EACH (other, *ports)
        if (other == port)
            return true;
    return false;
}

// The ports on which anyone in the namespace listens, and those of the application.
struct listeners {
    struct number_list all, own;
};

static size_t place_peer(struct traffic *traffic, const struct connection *connection,
                         const struct listeners *listeners)
{
    const bool serving = has_port(&listeners->all, connection->local_port);
    char *name = serving ? text_format(":%u", connection->local_port)
                         : text_format(strchr(connection->peer, ':') ? "[%s]:%u" : "%s:%u",
                                       connection->peer, connection->peer_port);
    if (!serving && traffic->peers.count >= MAX_PEERS &&
        !text_map_has(&traffic->peer_positions, name))
        text_set(&name, OTHER_PEERS);
    const size_t at = text_map_place(&traffic->peer_positions, name);
    if (at == traffic->peers.count) {
        struct peer_use *use = schema_append(&peer_use_schema, &traffic->use->peers);
        *use = (struct peer_use){text_copy(name), serving, .loopback = true, .round_trip_ns = NAN};
        use->internal =
            !serving && connection->loopback && has_port(&listeners->own, connection->peer_port);
        LIST_PUSH(traffic->peers, {use});
    }
    free(name);
    traffic->peers.items[at].use->loopback &= connection->loopback;
    traffic->peers.items[at].use->connections++;
    traffic->use->connections++;
    return at;
}

static void count_other(struct traffic *traffic, const struct connection *now)
{
    const struct connection *before =
        find_connection(now, traffic->others.items, traffic->others.count, sizeof *now);
    traffic->others_sent_bytes += before ? now->sent_bytes - before->sent_bytes : 0;
    traffic->others_received_bytes += before ? now->received_bytes - before->received_bytes : 0;
}

static void sort_connections(struct traffic *traffic, const struct connection_list *all,
                             const struct number_list *sockets, const struct listeners *listeners,
                             double seconds)
{
    __typeof__(traffic->own) own = {0};
    struct connection_list others = {0};
    size_t continued = 0;
    FOR_EACH (connection, *all) {
        const struct own_connection *before =
            find_connection(&connection, traffic->own.items, traffic->own.count, sizeof *before);
        if (!connection.listening && (before || is_held(sockets, &connection))) {
            continued += before != NULL;
            struct own_connection entry = {.read_seconds = traffic->scanned_seconds};
            if (before)
                entry = *before;
            else
                entry.peer = place_peer(traffic, &connection, listeners);
            if (traffic->attached && !traffic->scanned)
                entry.latest = connection;
            account(traffic, &entry, &connection, seconds);
            if (connection.inode == 0 && connection.unsent_bytes == 0)
                entry.state = CONNECTION_UNUSED;
            LIST_PUSH(own, entry);
        } else if (!connection.listening && !connection.loopback) {
            count_other(traffic, &connection);
            LIST_PUSH(others, connection);
        }
    }
    traffic->use->closed += traffic->own.count - continued;
    free(traffic->own.items);
    free(traffic->others.items);
    traffic->own = own;
    traffic->others = others;
}

void traffic_scan(struct traffic *traffic, struct number_list *sockets, double seconds)
{
    if (sockets->count > 0)
        qsort(sockets->items, sockets->count, sizeof(double), compare_numbers);
    struct connection_list all = {0};
    if (traffic->diagnostics >= 0 && sockets->count + traffic->own.count > 0)
        connections_read(traffic->diagnostics, &all);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, compare_cookies);
    struct listeners listeners = {0};
    FOR_EACH (connection, all) {
        if (connection.listening)
            LIST_PUSH(listeners.all, connection.local_port);
        if (connection.listening && is_held(sockets, &connection))
            LIST_PUSH(listeners.own, connection.local_port);
    }
    traffic->use->listening |= listeners.own.count > 0;
    sort_connections(traffic, &all, sockets, &listeners, seconds);
    free(listeners.all.items);
    free(listeners.own.items);
    free(all.items);
    traffic->scanned = true;
    traffic->scanned_seconds = seconds;
    traffic->churning = false;
    if (traffic->resident) // its counters vanish with its last process
        traffic_count_wire(traffic);
}

void traffic_count_unix(struct traffic *traffic, pid_t pid, const struct number_list *sockets)
{
    uint64_t listeners = 0;
    uint64_t clients = 0;
    unix_sockets_count(pid, sockets, &listeners, &clients);
    traffic->use->listening |= listeners > 0;
    traffic->use->unix_clients = MAX(traffic->use->unix_clients, listeners ? clients : 0);
}

static void glance(struct traffic *traffic, double seconds)
{
    struct connection_list latest = {0};
    const size_t count = traffic->own.count;
    for (size_t tried = 0, read = 0; tried < count && read < GLANCED_CONNECTIONS; tried++) {
        struct own_connection *own = &traffic->own.items[traffic->next_glance++ % count];
        if (own->read_seconds >= seconds || (!own->state && count > GLANCED_CONNECTIONS))
            continue;
        read++;
        latest.count = 0;
        connections_read_again(traffic->diagnostics, &own->latest, &latest);
        if (latest.count == 1 && !latest.items[0].listening)
            account(traffic, own, &latest.items[0], seconds);
        else // its successor, which only a scan finds, is likely to do the same until then
            traffic->churning = true;
    }
    free(latest.items);
}

void traffic_sample(struct traffic *traffic, double seconds)
{
    glance(traffic, seconds);
    for (size_t i = 0; i < traffic->peers.count; i++)
        memset(traffic->peers.items[i].counts, 0, sizeof traffic->peers.items[i].counts);
    for (size_t i = 0; i < traffic->own.count; i++)
        traffic->peers.items[traffic->own.items[i].peer].counts[traffic->own.items[i].state]++;
    const double span = seconds - traffic->seconds;
    bool backlog = false;
    bool receiver_full = false;
    for (size_t i = 0; i < traffic->peers.count; i++) {
        struct peer_account *peer = &traffic->peers.items[i];
        double busy = 0;
        for (enum connection_state state = CONNECTION_UNUSED + 1; state < CONNECTION_STATES;
             state++)
            busy += peer->counts[state];
        peer->busy_seconds += busy * span;
        peer->unanswered_seconds += peer->counts[CONNECTION_UNANSWERED] * span;
        peer->use->seconds += busy > 0 ? span : 0;
        peer->use->streaming_seconds += peer->counts[CONNECTION_STREAMING] > 0 ? span : 0;
        peer->use->held_seconds += peer->counts[CONNECTION_HELD] > 0 ? span : 0;
        peer->use->backlog_seconds += peer->counts[CONNECTION_BACKLOG] > 0 ? span : 0;
        peer->use->receiver_limited_seconds +=
            peer->counts[CONNECTION_RECEIVER_FULL] > 0 ? span : 0;
        backlog |= peer->counts[CONNECTION_BACKLOG] > 0;
        receiver_full |= peer->counts[CONNECTION_RECEIVER_FULL] > 0;
    }
    traffic->backlog_seconds += backlog ? span : 0;
    traffic->receiver_limited_seconds += receiver_full ? span : 0;
    traffic->seconds = seconds;
}

const struct peer_use *traffic_peer_of(const struct traffic *traffic, uint64_t inode)
{
    for (size_t i = 0; i < traffic->own.count; i++)
        if (traffic->own.items[i].latest.inode == inode)
            return traffic->peers.items[traffic->own.items[i].peer].use;
    return NULL;
}

enum wait_kind peer_awaited(const struct peer_account *peer)
{
    const double *counts = peer->counts;
    if (peer->use->internal)
        return WAIT_ABSENT;
    if (counts[CONNECTION_BACKLOG] + counts[CONNECTION_RECEIVER_FULL] + counts[CONNECTION_HELD] > 0)
        return WAIT_SEND;
    return !peer->use->serving && counts[CONNECTION_UNANSWERED] + counts[CONNECTION_STREAMING] > 0
               ? WAIT_RECEIVE
               : WAIT_ABSENT;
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
        use->backlog_share = traffic->backlog_seconds / traffic->seconds;
        use->receiver_limited_share = traffic->receiver_limited_seconds / traffic->seconds;
    }
    if (traffic->diagnostics >= 0)
        close(traffic->diagnostics);
    else
        use->sent_bytes = use->received_bytes = use->retransmits = NAN;
    FOR_EACH (peer, traffic->peers) {
        peer.use->busy_connections = peer.busy_seconds / peer.use->seconds;
        peer.use->unanswered_ns = peer.age_seconds / peer.ages * 1e9;
        peer.use->unanswered = peer.unanswered_seconds / peer.use->seconds;
    }
    free(traffic->peers.items);
    text_map_free(&traffic->peer_positions);
    free(traffic->own.items);
    free(traffic->others.items);
}
