#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "diagnose/explain/explain.h"
#include "diagnose/explain/recorded.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/source.h"

#include <string.h>

// A figure with a wider error bar, or figures that differ by more, make a rough ceiling.
#define ROUGH_MARGIN 0.15
#define ROUGH_SPREAD 1.25
// A ladder's top rung holds for objects within this factor of its own.
#define SIMILAR_SIZE 4
// TCP's payload in what an interface counts of a full frame.
#define FRAME_PAYLOAD_SHARE (1448.0 / 1514)
// Through the page cache, one pass over a file meets the disk only if it outlasts what the kernel
// lets stay dirty, in time or in bytes.
#define PAST_CACHE_SECONDS 10
#define PAST_CACHE_BYTES 2e9
// A link that gives less than this share of its nominal speed is shared or faulty.
#define SLOW_LINK_SHARE 0.5

static bool is_loopback(const struct measurement *figure)
{
    const char *peer = figure->peer;
    return (figure->net && figure->net->loopback) || (figure->ingest && figure->ingest->loopback) ||
           (peer && (text_starts(peer, "127.") || text_starts(peer, "localhost") ||
                     text_equal(peer, "::1") || text_equal(peer, "loopback")));
}

static bool is_in_memory(const struct measurement *figure)
{
    if (figure->ingest)
        FOR_EACH (receiver, figure->ingest->receivers)
            if (receiver->memory_backed)
                return true;
    return figure->disk && figure->disk->memory_backed;
}

bool counts_commits(const struct measurement *figure)
{
    return test_of(figure) == TEST_COMMIT ||
           (figure->source && figure->source->synced && figure->block_bytes < LARGE_REQUEST_BYTES);
}

bool waits_for_small_requests(const struct measurement *figure)
{
    const double in_flight = (double)figure->block_bytes * (double)MAX(figure->depth, 1) *
                             (double)MAX(figure->workers, 1);
    return counts_commits(figure) || (figure->source && figure->source->direct && in_flight > 0 &&
                                      in_flight < LARGE_REQUEST_BYTES);
}

// fio goes over its file again and again, so a long run of it proves nothing.
static bool shows_only_cache(const struct measurement *figure)
{
    const struct source *source = figure->source;
    if (!source || !source->cached)
        return false;
    const bool overflows =
        figure->direction != DIRECTION_READ && !(figure->bytes < PAST_CACHE_BYTES);
    return text_equal(source->tool, "fio") || !(overflows || figure->seconds >= PAST_CACHE_SECONDS);
}

static struct measurement_set *set_for(struct ceilings *ceilings, const struct measurement *figure)
{
    const bool whole = figure->scope == SCOPE_TOTAL || figure->scope == SCOPE_ABSENT;
    const enum test test = test_of(figure);
    if (figure->resource == RESOURCE_INGEST) {
        if (role_of(figure) == RUNG_NETWORK)
            return &ceilings->links;
        if (role_of(figure) == RUNG_DISK)
            return &ceilings->disks;
        return whole ? &ceilings->ladders : NULL;
    }
    if (!whole || known(figure->offered_ops_per_second) || known(figure->offered_share))
        return NULL;
    if (test == TEST_GIVEN && known(figure->ops_per_second))
        return NULL;
    if (figure->resource == RESOURCE_DISK)
        return test == TEST_LATENCY || test == TEST_FILES ||
                       (waits_for_small_requests(figure) && !test_is_random(test)) ||
                       counts_commits(figure)
                   ? NULL
                   : &ceilings->disks;
    if (figure->resource != RESOURCE_NET || test == TEST_RR || test == TEST_UDP)
        return NULL;
    return test == TEST_GIVEN_PER_NODE ? &ceilings->links_per_node : &ceilings->links;
}

double request_rate_of(const struct measurement *figure)
{
    return known(figure->ops_per_second) || !figure->block_bytes
               ? figure->ops_per_second
               : figure->bytes_per_second / (double)figure->block_bytes;
}

static bool is_request_rate(const struct measurement *figure)
{
    const enum test test = test_of(figure);
    return figure->resource == RESOURCE_DISK && figure->scope == SCOPE_TOTAL &&
           request_rate_of(figure) > 0 && measurement_is_sound(figure) && !is_in_memory(figure) &&
           !(figure->source && (figure->source->cached || figure->source->paced)) &&
           !known(figure->offered_ops_per_second) && !known(figure->offered_share) &&
           (test == TEST_GIVEN || test_is_random(test) || waits_for_small_requests(figure));
}

// Completes "... is not used as a ceiling: ", or is NULL for a good one.
static const char *objection(const struct ceilings *ceilings, const struct measurement_set *set,
                             const struct measurement *figure)
{
    if (figure->incomplete)
        return "its run failed or was cut short";
    if (figure->trust == TRUST_SUSPECT)
        return "it is suspect";
    if (shows_only_cache(figure))
        return "it may be the page cache's speed alone";
    if (!(figure->bytes_per_second > 0))
        return "it has no rate in bytes";
    if ((figure->source && figure->source->paced) ||
        (figure->net && known(figure->net->offered_bytes_per_second)))
        return "its rate was set or held back, not found";
    // Without processing stages, a ladder that ran out of CPU over loopback did so on the copying.
    const bool copying = set == &ceilings->ladders && figure->limit == CAUSE_CPU &&
                         figure->ingest && figure->ingest->stages.count == 0;
    if (is_loopback(figure) &&
        (set == &ceilings->links || figure->limit == CAUSE_NETWORK || copying))
        return "loopback is not a link";
    if (set != &ceilings->links && is_in_memory(figure))
        return "it measured memory, not a disk";
    return NULL;
}

char *origin_of(const struct measurement *figure)
{
    const struct source *source = figure->source;
    if (source && source->tool && source->file)
        return text_format("%s in %s", source->tool, source->file);
    if (test_is_given(test_of(figure)))
        return text_copy("given");
    if (figure->resource == RESOURCE_INGEST && figure->stage)
        return text_format("ingest's %s rung", figure->stage);
    return text_copy(figure->test ? figure->test : "measured");
}

void ceilings_collect(struct result *result, struct ceilings *ceilings)
{
    *ceilings = (struct ceilings){0};
    FOR_EACH (figure, result->measurements) {
        if (is_request_rate(figure))
            LIST_PUSH(ceilings->request_rates, figure);
        struct measurement_set *set = set_for(ceilings, figure);
        const char *reason = set ? objection(ceilings, set, figure) : NULL;
        if (set && !reason)
            LIST_PUSH(*set, figure);
        if (!reason)
            continue;
        char *origin = origin_of(figure);
        const char *place = figure->target ? figure->target : figure->peer;
        finding_cite(result_note(result, SEVERITY_INFO, "not-a-ceiling", place, NULL,
                                 "The figure from %s%s%s%s is not used as a ceiling: %s.", origin,
                                 place ? " (" : "", place ? place : "", place ? ")" : "", reason),
                     figure);
        free(origin);
    }
}

void ceilings_free(struct ceilings *ceilings)
{
    free(ceilings->disks.items);
    free(ceilings->links.items);
    free(ceilings->links_per_node.items);
    free(ceilings->ladders.items);
    free(ceilings->request_rates.items);
}

static void doubt(struct bound *bound, const char *reason)
{
    bound->rough = true;
    text_append(&bound->basis, "; %s", reason);
}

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
        doubt(bound, "with what the application moved meanwhile");
    if (throttled)
        text_append(&bound->basis, "; under a cgroup limit");
    if (ceiling->source && ceiling->source->cached)
        doubt(bound, "may include the page cache");
    if (ceiling->source && ceiling->source->copied)
        doubt(bound, "a copy's rate may be its source's");
    if (ceiling->limit == CAUSE_CPU && cause != CAUSE_CPU)
        doubt(bound, "the test itself was short of CPU");
    if (ceiling->limit == CAUSE_CONCURRENCY)
        doubt(bound, "the test had too little in flight");
    if (ceiling->margin > ROUGH_MARGIN)
        doubt(bound, "unsteady");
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
        doubt(bound, "perhaps not the run's own path");
    if (highest > ROUGH_SPREAD * lowest) {
        bound->rough = true;
        text_append(&bound->basis, "; another run gave %s", format_byte_rate(lowest).text);
    }
}

static void note_slow_link(struct run *run, const struct ceilings *ceilings)
{
    FOR_EACH (link, ceilings->links) {
        double nominal = link->net ? link->bytes_per_second / link->net->nominal_share : NAN;
        FOR_EACH (port, ceilings->links_per_node)
            if (port->net)
                nominal = port->net->local.nominal_bits_per_second / 8;
        if (link->bytes_per_second < SLOW_LINK_SHARE * nominal && link->limit != CAUSE_CPU)
            finding_cite(
                result_note(run->result, SEVERITY_WARNING, "below-nominal", link->peer,
                            "That points to contention or a limit outside the machine; "
                            "`ioceil contention --peer HOST` shows whether it comes and goes.",
                            "The network gave %s, which is %s of its nominal %s.",
                            format_byte_rate(link->bytes_per_second).text,
                            format_percent(link->bytes_per_second / nominal).text,
                            format_bit_rate(nominal).text),
                link);
    }
}

void bound_by_links(struct run *run, const struct ceilings *ceilings)
{
    double used = run->gap->bytes_per_second;
    bool receives =
        run->figures->direction == DIRECTION_READ || run->figures->direction == DIRECTION_RECEIVE;
    if (run->recording) {
        const double sent = recorded_link_bytes(run->recording, true);
        const double received = recorded_link_bytes(run->recording, false);
        used = fmax(sent, received) / run->recording->seconds;
        receives = received > sent;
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
