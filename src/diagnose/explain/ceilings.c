#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "diagnose/explain/recorded.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/net_detail.h"
#include "model/source.h"
#include "model/text_map.h"

#include <inttypes.h>

// Through the page cache, one pass over a file meets the disk only if it outlasts what the kernel
// lets stay dirty, in time or in bytes.
#define PAST_CACHE_SECONDS 10
#define PAST_CACHE_BYTES 2e9

#define FIGURES_NAMED 4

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

// Whether the figure is the time of one small request after another, and so no bandwidth.
static bool waits_for_small_requests(const struct measurement *figure)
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
        result_note_on(result, figure, SEVERITY_INFO, "not-a-ceiling", place, NULL,
                       "The figure from %s%s%s%s is not used as a ceiling: %s.", origin,
                       place ? " (" : "", place ? place : "", place ? ")" : "", reason);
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

// The ids of the figures that a bound rests on, or that were already set aside.
static struct text_map accounted_for(const struct result *result)
{
    struct text_map ids = {0};
    FOR_EACH (verdict, result->verdicts)
        FOR_EACH (bound, verdict->gap->bounds)
            if (bound->measurement)
                text_map_place(&ids, bound->measurement);
    FOR_EACH (finding, result->findings)
        if (text_equal(finding->id, "not-a-ceiling"))
            FOR_EACH (id, finding->measurements)
                text_map_place(&ids, id);
    return ids;
}

static const char *reason_for(const struct measurement *figure)
{
    const enum test test = test_of(figure);
    if (!measurement_is_sound(figure))
        return "its run failed, or it is suspect";
    if (figure->resource == RESOURCE_APP)
        return NULL;
    if (figure->resource == RESOURCE_SYSTEM || figure->source->paced)
        return "its rate was set or only observed, not found";
    if (test == TEST_UDP)
        return "UDP's rate is not what TCP would get";
    if (test == TEST_LATENCY)
        return "it is the time of one request at a time";
    if (figure->source->cached)
        return "it may include the page cache";
    if (counts_commits(figure))
        return "it is a rate of commits and no bandwidth; the highest counts for a run of small "
               "writes that is given in operations, as with --app-rate 900/s";
    if (test_is_random(test) || waits_for_small_requests(figure))
        return "it is a rate of small requests and no bandwidth; the highest in the run's "
               "direction counts if that is given in operations, as with --app-rate 900/s";
    return "it is for another direction or place than the run's, or a better figure is known";
}

struct unused {
    const char *reason;
    char *names;
    struct text_list ids;
};

// Someone who pasted a figure expects it to count, so each one that did not gets its reason.
void note_unused_figures(struct result *result)
{
    struct text_map accounted = accounted_for(result);
    LIST(struct unused) groups = {0};
    FOR_EACH (figure, result->measurements) {
        const struct source *source = figure->source;
        const bool unused = source && source->file && source->tool && figure->id &&
                            !text_map_has(&accounted, figure->id);
        const char *reason = unused ? reason_for(figure) : NULL;
        if (!reason)
            continue;
        size_t at = 0;
        while (at < groups.count && groups.items[at].reason != reason)
            at++;
        if (at == groups.count)
            LIST_PUSH(groups, {reason});
        struct unused *group = &groups.items[at];
        text_list_add(&group->ids, figure->id);
        if (group->ids.count <= FIGURES_NAMED)
            text_append(&group->names, "%s%s in %s:%" PRIu64, group->names ? ", " : "",
                        source->tool, source->file, source->line);
    }
    text_map_free(&accounted);
    FOR_EACH (group, groups) {
        if (group.ids.count > FIGURES_NAMED)
            text_append(&group.names, " and %zu more", group.ids.count - FIGURES_NAMED);
        result_note(result, SEVERITY_INFO, "not-a-ceiling", NULL, NULL,
                    "%s from %s is not used as a ceiling: %s.",
                    group.ids.count > 1 ? "Each figure" : "The figure", group.names, group.reason)
            ->measurements = group.ids;
        free(group.names);
    }
    free(groups.items);
}
