// Sets a run against links, ladders, request rates and cgroup limits. disks.c has the disks.
#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/source.h"

#include <limits.h>
#include <string.h>

// A figure with a wider error bar, or figures that differ by more, make a rough ceiling.
#define ROUGH_MARGIN 0.15
#define ROUGH_SPREAD 1.25
// A ladder's top rung holds for objects within this factor of its own.
#define SIMILAR_SIZE 4
// TCP's payload in what an interface counts of a full frame.
#define FRAME_PAYLOAD_SHARE (1448.0 / 1514)
// A link that gives less than this share of its nominal speed is shared or faulty.
#define SLOW_LINK_SHARE 0.5
// A cgroup limit that is used less than this is beside the point.
#define NOTABLE_LIMIT_SHARE 0.02
// Up to this many blocks, an object costs about what one does.
#define LIKE_SIZE 2

// A test beside the application gets only what that leaves. The device or the interface counted
// what both moved during the test.
static double carried_per_byte(const struct measurement *test)
{
    double ratio = NAN;
    if (test->disk) {
        const struct disk_counters *counters = &test->disk->counters;
        ratio = (counters->device_read_bytes + counters->device_write_bytes) /
                (counters->issued_read_bytes + counters->issued_write_bytes);
    } else if (test->net) {
        const struct net_end *end = &test->net->local;
        ratio = FRAME_PAYLOAD_SHARE * (test->direction == DIRECTION_RECEIVE
                                           ? end->interface_received_bytes / end->received_bytes
                                           : end->interface_sent_bytes / end->sent_bytes);
    }
    return isfinite(ratio) ? fmax(ratio, 1) : 1;
}

struct bound *bound_from(struct run *run, const struct measurement *ceiling, enum cause cause,
                         double used, double nodes, double copies)
{
    const bool throttled = cause == CAUSE_DISK && ceiling->limit == CAUSE_THROTTLE;
    // A figure that was measured with replicas has paid for that many.
    copies = run->figures->replicas && copies > 1 ? copies / (double)MAX(ceiling->replicas, 1) : 1;
    const bool shared = role_of(ceiling) == ROLE_BESIDE_APPLICATION;
    const double rate = ceiling->bytes_per_second * (shared ? carried_per_byte(ceiling) : 1);
    struct bound *bound =
        run_add_bound(run, throttled ? CAUSE_THROTTLE : cause, rate * nodes / copies, used);
    bound->measurement = text_copy(ceiling->id);
    bound->basis = origin_of(ceiling);
    if (test_is_given(test_of(ceiling)) && ceiling->net)
        text_set(&bound->basis, "TCP's share of a nominal %g Gbit/s",
                 ceiling->net->local.nominal_bits_per_second / 1e9);
    if (nodes != 1)
        text_append(&bound->basis, "; %.3g x %s", nodes,
                    format_byte_rate(ceiling->bytes_per_second).text);
    if (copies != 1) {
        text_append(&bound->basis, "; for %llu replicas",
                    (unsigned long long)run->figures->replicas);
        bound->rough = cause == CAUSE_NETWORK; // which links the copies cross is a guess
    }
    if (shared)
        bound_doubt(bound, "with what the application moved meanwhile");
    if (throttled)
        text_append(&bound->basis, "; under a cgroup limit");
    if (ceiling->source && ceiling->source->cached)
        bound_doubt(bound, "may include the page cache");
    if (ceiling->source && ceiling->source->copied)
        bound_doubt(bound, "a copy's rate may be its source's");
    if (ceiling->limit == CAUSE_CPU && cause != CAUSE_CPU)
        bound_doubt(bound, "the test itself was short of CPU");
    if (ceiling->limit == CAUSE_CONCURRENCY)
        bound_doubt(bound, "the test had too little in flight");
    if (ceiling->margin > ROUGH_MARGIN)
        bound_doubt(bound, "unsteady");
    return bound;
}

// How many times its rate a network figure allows this run. A figure from several hosts is a sum.
static double links_for(const struct run *run, const struct measurement *link)
{
    const uint64_t measured = MAX(link->nodes, 1);
    if (test_of(link) != TEST_GIVEN_PER_NODE && (measured == 1 || link->resource != RESOURCE_NET))
        return 1;
    const uint64_t nodes = run->recording ? 1 : run->figures->nodes;
    return nodes ? (double)nodes / (double)measured : 1;
}

// The link's peer may be written with a port.
static bool leads_to(const struct measurement *link, const char *peer)
{
    if (!peer || !link->peer)
        return false;
    const char *host = link->peer + (link->peer[0] == '[' && peer[0] != '[');
    return text_starts(host, peer) && strchr(":]", host[strlen(peer)]);
}

// The figure that suits best: one that was typed, then one to the run's peer, then one in its
// direction. Among equals the highest counts, since the link has been seen to carry that.
static void bound_by_link(struct run *run, const struct measurement_set *links, double used,
                          enum direction direction)
{
    const struct measurement *best = NULL;
    int best_rank = -1;
    double lowest = INFINITY;
    double highest = 0;
    FOR_EACH (link, *links) {
        const int rank =
            4 * test_is_given(test_of(link)) + 2 * leads_to(link, run->figures->peer) +
            ((link->direction == DIRECTION_RECEIVE) == (direction == DIRECTION_RECEIVE));
        if (rank < best_rank)
            continue;
        const double rate = link->bytes_per_second * links_for(run, link);
        lowest = rank > best_rank ? rate : fmin(lowest, rate);
        if (rank > best_rank || rate > highest) {
            best = link;
            highest = rate;
        }
        best_rank = rank;
    }
    if (!best)
        return;
    // A read makes no copies, and a watched run's were counted as it sent them.
    const bool copied = !run->recording && run->figures->direction != DIRECTION_READ;
    const double copies = copied ? (double)MAX(run->figures->replicas, 1) : 1;
    struct bound *bound = bound_from(run, best, CAUSE_NETWORK, used, links_for(run, best), copies);
    if (test_of(best) == TEST_GIVEN_PER_NODE)
        bound->name = text_copy(links_for(run, best) > 1 ? "nodes' links" : "node's link");
    else
        bound->name = best->peer && !strchr(best->peer, ',')
                          ? text_format("network to %s", best->peer)
                          : text_copy("network");
    if (run->figures->peer && best->peer && !leads_to(best, run->figures->peer))
        bound_doubt(bound, "perhaps not the run's own path");
    if (highest > ROUGH_SPREAD * lowest)
        bound_doubt(bound, "another run gave %s", format_byte_rate(lowest).text);
}

static void note_slow_link(struct run *run, const struct ceilings *ceilings)
{
    FOR_EACH (link, ceilings->links) {
        double nominal = link->net ? link->bytes_per_second / link->net->nominal_share : NAN;
        FOR_EACH (port, ceilings->links_per_node)
            if (port->net)
                nominal = port->net->local.nominal_bits_per_second / 8;
        if (link->bytes_per_second < SLOW_LINK_SHARE * nominal && link->limit != CAUSE_CPU)
            result_note_on(run->result, link, SEVERITY_WARNING, "below-nominal", link->peer,
                           "That points to contention or a limit outside the machine; "
                           "`ioceil contention --peer HOST` shows whether it comes and goes.",
                           "The network gave %s, which is %s of its nominal %s.",
                           format_byte_rate(link->bytes_per_second).text,
                           format_percent(link->bytes_per_second / nominal).text,
                           format_bit_rate(nominal).text);
    }
}

void bound_by_links(struct run *run, const struct ceilings *ceilings)
{
    double used = run->gap->bytes_per_second;
    bool receives =
        run->figures->direction == DIRECTION_READ || run->figures->direction == DIRECTION_RECEIVE;
    if (run->recording) {
        used = recorded_busier_link_bytes(run->recording) / run->recording->seconds;
        receives = recorded_mostly_receives(run->recording);
    }
    if (!known(used))
        return;
    const enum direction direction = receives ? DIRECTION_RECEIVE : DIRECTION_SEND;
    bound_by_link(run, &ceilings->links, used, direction);
    bound_by_link(run, &ceilings->links_per_node, used, direction);
    note_slow_link(run, ceilings);
}

static bool ladder_fits(const struct measurement *ladder, const struct measurement *figures)
{
    const double sizes = (double)figures->object_bytes / (double)ladder->object_bytes;
    const bool other_size = figures->object_bytes && ladder->object_bytes &&
                            (sizes > SIMILAR_SIZE || sizes < 1.0 / SIMILAR_SIZE);
    const bool other_copies = figures->replicas && figures->replicas != MAX(ladder->replicas, 1);
    const bool other_nodes = figures->nodes && figures->nodes != MAX(ladder->nodes, 1);
    return !other_size && !other_copies && !other_nodes &&
           (figures->direction == DIRECTION_READ) == (ladder->direction == DIRECTION_READ);
}

void bound_by_ladders(struct run *run, const struct measurement_set *ladders)
{
    const struct measurement *best = NULL;
    FOR_EACH (ladder, *ladders)
        if (ladder_fits(ladder, run->figures) &&
            (!best || ladder->bytes_per_second > best->bytes_per_second))
            best = ladder;
    if (!best || !known(run->gap->bytes_per_second))
        return;
    const enum cause cause = best->limit && best->limit != CAUSE_NONE ? best->limit : CAUSE_UNKNOWN;
    struct bound *bound = bound_from(run, best, cause, run->gap->bytes_per_second, 1, 1);
    bound->name = text_copy("ingest floor");
    if (best->ingest && best->ingest->costliest)
        text_append(&bound->basis, "; costliest rung: %s", best->ingest->costliest);
    // The application need not do the ladder's processing, or commit as it does.
    bound->rough |= cause == CAUSE_CPU || cause == CAUSE_SYNC;
}

static struct bound *add_share(struct run *run, enum cause cause, double share, double used)
{
    struct bound *bound = run_add_bound(run, cause, used / share, used);
    bound->share = share;
    bound->floor_seconds = share * run->gap->seconds;
    return bound;
}

// A watched run's requests are its device's. Of any other run, each operation is taken as one.
static double requests_of(const struct run *run, const struct measurement *ceiling)
{
    const struct measurement *figures = run->figures;
    const bool given = test_of(ceiling) == TEST_GIVEN;
    if (run->recording) {
        const struct device_use *device =
            recorded_device(run->recording, figures->direction != DIRECTION_READ &&
                                                run->recording->write_bytes > 0);
        return given && device ? device->reads_per_second + device->writes_per_second : NAN;
    }
    const bool reads = figures->direction == DIRECTION_READ;
    // An object much larger than the test's block is several requests, or held by bandwidth.
    const bool like_size = figures->object_bytes
                               ? figures->object_bytes <= LIKE_SIZE * ceiling->block_bytes
                               : !known(run->gap->bytes_per_second);
    if (!given && (!like_size || reads != (ceiling->direction == DIRECTION_READ)))
        return NAN;
    return run->gap->ops_per_second * (reads ? 1 : (double)MAX(figures->replicas, 1)) /
           (double)MAX(figures->nodes, 1);
}

// What was typed comes first, then the nearest to the data, then the highest.
static const struct measurement *best_rate(const struct run *run,
                                           const struct measurement_set *rates, bool commits)
{
    const struct measurement *best = NULL;
    int best_match = 0;
    FOR_EACH (ceiling, *rates) {
        const int match = test_of(ceiling) == TEST_GIVEN ? INT_MAX : disk_closeness(run, ceiling);
        if (counts_commits(ceiling) != commits || match < best_match ||
            !known(requests_of(run, ceiling)))
            continue;
        if (!best || match > best_match || request_rate_of(ceiling) > request_rate_of(best))
            best = ceiling;
        best_match = match;
    }
    return best;
}

void bound_by_requests(struct run *run, const struct measurement_set *rates)
{
    for (int commits = 0; commits <= 1; commits++) {
        const struct measurement *ceiling = best_rate(run, rates, commits);
        if (!ceiling)
            continue;
        struct bound *bound = add_share(run, commits ? CAUSE_SYNC : CAUSE_DISK,
                                        requests_of(run, ceiling) / request_rate_of(ceiling),
                                        run->gap->bytes_per_second);
        bound->ops_per_second = request_rate_of(ceiling);
        bound->measurement = text_copy(ceiling->id);
        bound->name =
            text_format("%s%s%s", commits ? "commit rate" : "disk's request rate",
                        ceiling->target ? " on " : "", ceiling->target ? ceiling->target : "");
        bound->basis = origin_of(ceiling);
        bound->rough = !run->recording;
        if (!run->recording)
            text_append(&bound->basis, "; if each operation is one %s",
                        commits ? "commit" : "request");
    }
}

static bool limits_writes(const struct cgroup_limit *limit)
{
    return limit->kind == LIMIT_WRITE_BYTES || limit->kind == LIMIT_WRITE_OPS;
}

// What the application asked of an I/O limit, in the limit's own unit, each second.
static double demand_on(const struct recording *recording, const struct cgroup_limit *limit,
                        double *bytes_per_second)
{
    const bool writes = limits_writes(limit);
    const double own =
        (writes ? recorded_stored_bytes(recording) : recording->read_bytes) / recording->seconds;
    FOR_EACH (device, recording->devices) {
        if (!text_equal(device->name, limit->device))
            continue;
        const double all = writes ? device->write_bytes_per_second : device->read_bytes_per_second;
        const double requests = writes ? device->writes_per_second : device->reads_per_second;
        *bytes_per_second = fmin(own, all);
        if (limit->kind == LIMIT_READ_BYTES || limit->kind == LIMIT_WRITE_BYTES)
            return *bytes_per_second;
        // Requests are counted only by device, so the application's part is taken by bytes.
        return requests * *bytes_per_second / all;
    }
    return NAN;
}

// The cgroup's own count holds on any layer of a stack, but misses what came before the limit was
// found, and says nothing for an application that leaves that device alone.
static double share_of_limit(const struct run *run, size_t position, double *used)
{
    const struct recording *recording = run->recording;
    const struct cgroup_limit *limit = recording->limits.items[position];
    if (limit->kind == LIMIT_CPU)
        return recording->overall.running_cpus / limit->value;
    if (!limit->device)
        return NAN;
    const double counted = position < recording->limit_usage.count &&
                                   recording->read_bytes + recording->write_bytes > 0
                               ? recording->limit_usage.items[position] / recording->seconds
                               : NAN;
    return fmax(limit_is_rate(limit) ? demand_on(recording, limit, used) : NAN, counted) /
           limit->value;
}

void bound_by_limits(struct run *run)
{
    for (size_t i = 0; run->recording && i < run->recording->limits.count; i++) {
        const struct cgroup_limit *limit = run->recording->limits.items[i];
        double used = run->gap->bytes_per_second;
        const double share = share_of_limit(run, i, &used);
        if (!(share >= NOTABLE_LIMIT_SHARE) || !isfinite(share))
            continue;
        struct bound *bound = add_share(run, CAUSE_THROTTLE, share, used);
        bound->limit = limit->kind;
        if (limit->device && limit_is_rate(limit))
            bound->direction = limits_writes(limit) ? DIRECTION_WRITE : DIRECTION_READ;
        if (limit->kind == LIMIT_READ_OPS || limit->kind == LIMIT_WRITE_OPS)
            bound->ops_per_second = limit->value;
        bound->name =
            limit->device
                ? text_format("%s limit on %s",
                              bound->direction ? direction_names[bound->direction] : "I/O",
                              limit->device)
                : text_copy("CPU quota");
        char *amount = limit_describe(limit);
        bound->basis = text_format("%s, by %s in %s", amount, limit->rule ? limit->rule : "a rule",
                                   limit->cgroup ? limit->cgroup : "its cgroup");
        free(amount);
    }
}
