// Someone who pasted a figure expects it to count, so each one that did not gets its reason.
#include "diagnose/explain/ceilings.h"

#include "base/text.h"
#include "model/source.h"
#include "model/text_map.h"

#include <inttypes.h>

#define FIGURES_NAMED 4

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
