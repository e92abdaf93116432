// The headline figures: by target, by core and by host.
#include "base/text.h"
#include "model/cluster.h"
#include "report/html/bars.h"
#include "report/html/groups.h"
#include "report/html/heat.h"
#include "report/html/sections.h"
#include "report/views.h"

#define MAX_TILES 6

// A probe's or an observer's rate is only its own pace.
static bool has_rate(const struct measurement *measurement)
{
    return known(rate_of(measurement)) && measurement->resource != RESOURCE_SYSTEM;
}

static bool is_ceiling(const struct measurement *measurement)
{
    return is_headline(measurement) && has_rate(measurement);
}

static bool is_doubtful(const struct measurement *measurement)
{
    return measurement->trust == TRUST_SUSPECT || measurement->incomplete;
}

static void put_tile(struct sheet *sheet, const struct measurement *measurement, unsigned traits)
{
    char *name = traits_label(measurement, traits);
    if (measurement->nodes > 1)
        text_append(&name, ", %llu hosts together", (unsigned long long)measurement->nodes);
    put(sheet, "<div class=\"tile\"><span>%s</span><b>%s</b><span class=\"%s\">", name,
        format_rate_of(measurement).text, is_doubtful(measurement) ? "warning" : "");
    if (known(measurement->margin))
        put(sheet, "%s ", format_margin(measurement->margin).text);
    put(sheet, "%s</span>",
        measurement->incomplete ? "incomplete" : trust_names[measurement->trust]);
    if (measurement->limit)
        put(sheet, "<span>limit: %s</span>", cause_names[measurement->limit]);
    put(sheet, "</div>\n");
    free(name);
}

static void put_tiles(struct sheet *sheet, const struct selection *ceilings)
{
    const unsigned traits = naming_traits(ceilings);
    section_open(sheet);
    put(sheet, "<div class=\"tiles\">");
    FOR_EACH (measurement, *ceilings)
        put_tile(sheet, measurement, traits);
    put(sheet, "</div>");
}

static void add_rate(struct bars *bars, const struct measurement *measurement, unsigned traits)
{
    char *name = traits_label(measurement, traits);
    const double rate = rate_of(measurement);
    struct bar *bar = bars_add(bars, name, rate);
    bar->low = rate * (1 - measurement->margin);
    bar->high = rate * (1 + measurement->margin);
    bar->remark = remark_on(measurement);
    if (known(measurement->margin))
        text_set(&bar->remark, "%s; %s", format_margin(measurement->margin).text, bar->remark);
    bar->muted = is_doubtful(measurement);
    if (bar->muted)
        text_append(&bar->reading, measurement->incomplete ? ", incomplete" : ", suspect");
    free(name);
}

// Draws those of the measurements whose rate is this quantity, if there are at least `least`.
static void draw_rates(struct sheet *sheet, const struct selection *all, enum quantity quantity,
                       size_t least, const char *title)
{
    struct selection alike = {0};
    bool intervals = false;
    FOR_EACH (measurement, *all) {
        if (quantity_of_rate(measurement) != quantity)
            continue;
        LIST_PUSH(alike, measurement);
        intervals |= measurement->margin >= 0.01;
    }
    struct bars bars = {.axis.quantity = quantity};
    const unsigned traits = naming_traits(&alike);
    if (alike.count >= least)
        FOR_EACH (measurement, alike)
            add_rate(&bars, measurement, traits);
    bars_draw(sheet, &bars, title, intervals ? "Whiskers are 95% intervals." : NULL);
    free(alike.items);
}

static const char *title_for(enum resource resource, enum quantity quantity)
{
    const bool in_bytes = quantity == QUANTITY_BYTE_RATE || quantity == QUANTITY_BIT_RATE;
    if (resource == RESOURCE_NET)
        return in_bytes ? "Network throughput" : "Network requests";
    if (resource != RESOURCE_DISK)
        return resource == RESOURCE_INGEST ? "Ingest" : "Application runs";
    if (quantity == QUANTITY_IOPS)
        return "Random I/O";
    return in_bytes ? "Disk throughput" : "Commits and files";
}

static void draw_rates_by_kind(struct sheet *sheet, const struct selection *all, size_t least)
{
    struct groups resources = group_by(all, 0);
    FOR_EACH (group, resources)
        for (enum quantity quantity = QUANTITY_BYTE_RATE; quantity <= QUANTITY_OP_RATE; quantity++)
            draw_rates(sheet, &group, quantity, least,
                       title_for(group.items[0]->resource, quantity));
    groups_free(&resources);
}

void section_ceilings(struct sheet *sheet, const struct result *result)
{
    // There the rate has been drawn already, against what it should be read against.
    if (result->recordings.count + result->timelines.count + result->verdicts.count > 0)
        return;
    FOR_EACH (measurement, result->measurements)
        if (is_headline(measurement) && (is_paced(measurement) || measurement->source))
            sheet->heading = "Rates";
    struct selection ceilings = select_where(result, is_ceiling);
    const bool tiled = ceilings.count > 0 && ceilings.count <= MAX_TILES;
    if (tiled)
        put_tiles(sheet, &ceilings);
    // A lone bar says no more than its tile.
    draw_rates_by_kind(sheet, &ceilings, tiled ? 2 : 1);
    free(ceilings.items);
}

void section_side_by_side(struct sheet *sheet, const struct result *result)
{
    struct selection ceilings = select_where(result, is_ceiling);
    draw_rates_by_kind(sheet, &ceilings, 2);
    free(ceilings.items);
}

static bool is_core(const struct measurement *measurement)
{
    return measurement->scope == SCOPE_CORE && has_rate(measurement);
}

void section_cores(struct sheet *sheet, const struct result *result)
{
    const unsigned row_traits = TRAIT_BIT(TRAIT_HOST) | TRAIT_BIT(TRAIT_CORE);
    struct selection cores = select_where(result, is_core);
    const unsigned naming = naming_traits(&cores);
    struct heat heat = {.by_column = true, .link = ": "};
    FOR_EACH (measurement, cores) {
        char *row = traits_label(measurement, (naming & row_traits) | TRAIT_BIT(TRAIT_CORE));
        if (measurement->node >= 0)
            text_append(&row, ", node %d", measurement->node);
        char *column =
            traits_label(measurement, (naming & ~row_traits & ~traits_searched(measurement)) |
                                          TRAIT_BIT(TRAIT_TARGET) | TRAIT_BIT(TRAIT_PEER));
        heat_add(&heat, row, column, quantity_of_rate(measurement), rate_of(measurement));
        free(column);
        free(row);
    }
    heat_draw(sheet, &heat, "Each core alone, on each device", "A faint row is a slow core.");
    free(cores.items);
}

static bool is_pair(const struct measurement *measurement)
{
    return measurement->scope == SCOPE_HOST && measurement->host && measurement->peer &&
           measurement->resource == RESOURCE_NET && has_rate(measurement);
}

static bool is_lone_host(const struct measurement *measurement)
{
    return measurement->scope == SCOPE_HOST && has_rate(measurement) && !is_pair(measurement);
}

static void draw_matrix(struct sheet *sheet, const struct selection *pairs,
                        const struct cluster *cluster)
{
    const struct measurement *first = pairs->items[0];
    struct heat heat = {.link = " to "};
    // Rows and columns take one order, which leaves the diagonal empty.
    if (cluster)
        FOR_EACH (host, cluster->hosts)
            if (host->host)
                heat_place(&heat.rows, host->host);
    FOR_EACH (pair, *pairs)
        heat_place(&heat.rows, pair->host);
    FOR_EACH (host, heat.rows.names)
        heat_place(&heat.columns, host);
    FOR_EACH (pair, *pairs)
        heat_add(&heat, pair->host, pair->peer, quantity_of_rate(first),
                 rate_as(quantity_of_rate(first), pair));
    char *title = traits_label(first, TRAIT_BIT(TRAIT_TEST));
    text_append(&title, "%sbetween hosts", *title ? " " : "");
    heat_draw(sheet, &heat, title,
              first->direction == DIRECTION_RECEIVE
                  ? "Each row receives from each column. A faint line is a slow host."
                  : "Each row sends to each column. A faint line is a slow host.");
    free(title);
}

void section_hosts(struct sheet *sheet, const struct result *result)
{
    const unsigned work =
        TRAIT_BIT(TRAIT_TEST) | TRAIT_BIT(TRAIT_DIRECTION) | TRAIT_BIT(TRAIT_STAGE);
    struct selection pairs = select_where(result, is_pair);
    struct groups groups = group_by(&pairs, work);
    FOR_EACH (group, groups)
        draw_matrix(sheet, &group, result->cluster);
    groups_free(&groups);
    free(pairs.items);

    struct selection hosts = select_where(result, is_lone_host);
    groups = group_by(&hosts, work | TRAIT_BIT(TRAIT_TARGET));
    FOR_EACH (group, groups) {
        struct bars bars = {.axis.quantity = quantity_of_rate(group.items[0])};
        const unsigned traits = traits_that_tell_apart(&group) | TRAIT_BIT(TRAIT_HOST);
        FOR_EACH (measurement, group)
            add_rate(&bars, measurement, traits);
        char *title = traits_label(group.items[0],
                                   (work & ~TRAIT_BIT(TRAIT_DIRECTION)) | TRAIT_BIT(TRAIT_TARGET));
        bars_draw(sheet, &bars, title, NULL);
        free(title);
    }
    groups_free(&groups);
    free(hosts.items);
}
