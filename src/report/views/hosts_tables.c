#include "report/views/hosts_tables.h"

#include "base/text.h"
#include "model/cluster.h"
#include "model/host_ends.h"
#include "model/quantity.h"
#include "report/views.h"
#include "stats/summary.h"

#include <ctype.h>
#include <string.h>

#define MAX_COLUMNS 5
#define MAX_IN_MATRIX 8
#define WIDEST_MATRIX_NAME 7 // longer names are numbered
#define POOR_SCALING 0.85    // a round that is less efficient is coloured

static void add_rate(struct table *table, const struct measurement *figure)
{
    table_figure(table, figure, figure ? format_rate_of(figure) : (struct label){0});
}

// The test, and what tells this load from others of the same test.
static char *name_of(const struct measurement *figure, const struct selection *all)
{
    if (test_of(figure) == TEST_FILES)
        return traits_label(figure, TRAIT_BIT(TRAIT_TEST) | TRAIT_BIT(TRAIT_STAGE));
    // A fio job has a name, and a figure for each direction.
    const bool mixed = test_of(figure) == TEST_RAND_MIXED || test_of(figure) == TEST_SEQ_MIXED;
    if (figure->disk && figure->name)
        return traits_label(figure, TRAIT_BIT(TRAIT_NAME) | TRAIT_BIT(TRAIT_TEST) |
                                        (mixed ? TRAIT_BIT(TRAIT_DIRECTION) : 0));
    struct selection alike = {0};
    FOR_EACH (other, *all)
        if (text_equal(other->test, figure->test) && text_equal(other->target, figure->target))
            LIST_PUSH(alike, other);
    const unsigned ignored = PLACE_TRAITS | TRAIT_BIT(TRAIT_NODES) | traits_searched(figure);
    const unsigned traits = alike.count > 1 ? traits_that_tell_apart(&alike) & ~ignored : 0;
    free((void *)alike.items);
    return traits_label(figure, traits | TRAIT_BIT(TRAIT_TEST));
}

static struct selection first_figures(const struct host_loads *loads, bool pairs)
{
    struct selection firsts = {0};
    FOR_EACH (load, *loads)
        if (load_is_pair(load.items[0]) == pairs)
            LIST_PUSH(firsts, load.items[0]);
    return firsts;
}

static const struct measurement *figure_of(const struct selection *load, const char *host)
{
    FOR_EACH (figure, *load)
        if (text_equal(figure->host, host))
            return figure;
    return NULL;
}

static void add_host_row(struct table *table, const struct host_loads *columns, const char *host)
{
    struct text_list limits = {0};
    table_text(table, host);
    FOR_EACH (load, *columns) {
        const struct measurement *figure = figure_of(&load, host);
        add_rate(table, figure);
        if (figure && figure->limit)
            text_list_add_new(&limits, cause_names[figure->limit]);
    }
    char *text = limits.count ? text_join(&limits, ", ") : NULL;
    table_text(table, text);
    free(text);
    text_list_free(&limits);
}

static void view_columns(struct page *page, const struct cluster *cluster,
                         const struct host_loads *columns, const struct selection *firsts)
{
    struct table *table = page_table(page);
    table_column(table, "HOST", COLUMN_WRAP);
    FOR_EACH (load, *columns) {
        char *title = name_of(load.items[0], firsts);
        for (char *at = title; *at; at++)
            *at = (char)(*at == '-' ? ' ' : toupper((unsigned char)*at));
        table_column(table, title, COLUMN_RIGHT);
        free(title);
    }
    table_column(table, "LIMIT", COLUMN_WRAP | COLUMN_OPTIONAL | COLUMN_MINOR);
    FOR_EACH (host, cluster->hosts) {
        bool measured = false;
        FOR_EACH (load, *columns)
            measured |= figure_of(&load, host->host) != NULL;
        if (measured)
            add_host_row(table, columns, host->host);
    }
    page_break(page);
}

static void view_rows(struct page *page, const struct cluster *cluster,
                      const struct host_loads *loads, const struct selection *firsts)
{
    struct table *table = page_table(page);
    FOR_EACH (load, *loads) {
        char *name = name_of(load.items[0], firsts);
        const char *shown = name;
        FOR_EACH (host, cluster->hosts) {
            const struct measurement *figure = figure_of(&load, host->host);
            if (!figure)
                continue;
            table_put(table, "TEST", COLUMN_WRAP, shown);
            table_put(table, "HOST", COLUMN_WRAP, host->host);
            add_rate(in_column(table, "RATE", COLUMN_RIGHT), figure);
            table_put(table, "p99", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
                      format_ns(figure->latency_ns.p99).text);
            table_put(table, "LIMIT", COLUMN_OPTIONAL, limit_name(figure));
            shown = "";
        }
        free(name);
    }
    page_break(page);
}

// A column's title has room for a test's name and no more.
static bool fits_in_columns(const struct host_loads *loads)
{
    for (size_t i = 0; i < loads->count && loads->count <= MAX_COLUMNS; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (text_equal(loads->items[i].items[0]->test, loads->items[earlier].items[0]->test))
                return false;
    const struct measurement *first = loads->count ? loads->items[0].items[0] : NULL;
    return loads->count <= MAX_COLUMNS && !(first && first->disk && first->name);
}

static const char *place_of(const struct measurement *figure)
{
    return figure->target ? figure->target : figure->peer ? figure->peer : "No target";
}

void view_host_figures(struct page *page, const struct result *result,
                       const struct host_loads *loads)
{
    const struct selection firsts = first_figures(loads, false);
    struct text_list shown = {0};
    FOR_EACH (first, firsts) {
        if (text_list_has(&shown, place_of(first)))
            continue;
        text_list_add(&shown, place_of(first));
        page_add(page, BLOCK_HEADING, "%s   each host%s", place_of(first),
                 role_of(first) == ROLE_ALONE ? " alone" : "");
        struct host_loads own = {0};
        FOR_EACH (load, *loads)
            if (!load_is_pair(load.items[0]) &&
                text_equal(place_of(load.items[0]), place_of(first)))
                LIST_PUSH(own, load);
        (fits_in_columns(&own) ? view_columns : view_rows)(page, result->cluster, &own, &firsts);
        free(own.items);
    }
    text_list_free(&shown);
    free((void *)firsts.items);
}

static const struct measurement *pair_of(const struct selection *pairs, const char *from,
                                         const char *to)
{
    FOR_EACH (pair, *pairs)
        if (load_is_pair(pair) && text_equal(pair_sender(pair), from) &&
            text_equal(pair_receiver(pair), to))
            return pair;
    return NULL;
}

// The unit stands once in the corner, so that eight hosts fit in 80 columns.
static void view_matrix(struct page *page, const struct cluster *cluster,
                        const struct selection *pairs)
{
    const bool bits = quantity_of_rate(pairs->items[0]) == QUANTITY_BIT_RATE;
    bool numbered = false;
    FOR_EACH (host, cluster->hosts)
        numbered |= !host->host || strlen(host->host) * cluster->hosts.count >
                                       MAX_IN_MATRIX * (size_t)WIDEST_MATRIX_NAME;
    struct table *table = page_table(page);
    table_column(table, bits ? "Mbit/s FROM \\ TO" : "per s FROM \\ TO", COLUMN_WRAP);
    for (size_t i = 0; i < cluster->hosts.count; i++)
        table_column(table,
                     numbered ? format_count((double)i + 1).text : cluster->hosts.items[i]->host,
                     COLUMN_RIGHT);
    for (size_t i = 0; i < cluster->hosts.count; i++) {
        const char *from = cluster->hosts.items[i]->host;
        if (numbered)
            table_cell(table, "%zu %s", i + 1, from ? from : "");
        else
            table_text(table, from);
        FOR_EACH (to, cluster->hosts) {
            const struct measurement *pair = pair_of(pairs, from, to->host);
            const double rate = pair ? rate_of(pair) : NAN;
            table_figure(table, pair, bits ? format_number(rate * 8 / 1e6) : format_count(rate));
        }
    }
}

static void add_end(struct table *table, const struct host_end *end)
{
    if (!end->best) {
        table_text(table, NULL);
        return;
    }
    table_text(table, format_rate_like(end->best,
                                       summary_quantile(end->rates.items, end->rates.count, 0.5))
                          .text);
}

static void view_ends(struct page *page, const struct cluster *cluster,
                      const struct selection *pairs)
{
    struct host_ends rows = host_ends_of(pairs);
    struct table *table = page_table(page);
    FOR_EACH (host, cluster->hosts) {
        const struct host_row *row = host_ends_find(&rows, host->host);
        if (!row)
            continue;
        const struct measurement *worst = row->ends[END_SENDING].worst;
        table_put(table, "HOST", COLUMN_WRAP, row->host);
        add_end(in_column(table, "MEDIAN OUT", COLUMN_RIGHT), &row->ends[END_SENDING]);
        add_end(in_column(table, "MEDIAN IN", COLUMN_RIGHT), &row->ends[END_RECEIVING]);
        add_rate(in_column(table, "WORST OUT", COLUMN_RIGHT), worst);
        table_put(table, "TO", COLUMN_WRAP, worst ? pair_receiver(worst) : NULL);
    }
    host_ends_free(&rows);
}

void view_pair_figures(struct page *page, const struct result *result,
                       const struct host_loads *loads)
{
    const struct selection firsts = first_figures(loads, true);
    FOR_EACH (pairs, *loads) {
        if (!load_is_pair(pairs.items[0]))
            continue;
        char *name = name_of(pairs.items[0], &firsts);
        page_add(page, BLOCK_HEADING, "%s   between pairs", name);
        free(name);
        (result->cluster->hosts.count > MAX_IN_MATRIX ? view_ends
                                                      : view_matrix)(page, result->cluster, &pairs);
        page_break(page);
    }
    free((void *)firsts.items);
}

static void add_pattern(struct table *table, const struct cluster_round *round)
{
    const double hosts = (double)round->hosts;
    if (round->receiver)
        table_cell(table, "%.0f to %s", hosts, round->receiver);
    else if (round->servers)
        table_cell(table, "%.0f to %.0f server%s", hosts, (double)round->servers,
                   plural((double)round->servers));
    else
        table_cell(table, "%s%.0f", role_named(round->pattern) == ROLE_TOGETHER ? "all " : "",
                   hosts);
}

static void add_round(struct table *table, const struct cluster_round *round,
                      const struct measurement *total, const char *name)
{
    table_put(table, "TEST", COLUMN_WRAP, name);
    add_pattern(in_column(table, "HOSTS", COLUMN_WRAP), round);
    add_rate(in_column(table, "TOTAL", COLUMN_RIGHT), total);
    table_put(table, "ERROR", COLUMN_RIGHT | COLUMN_MINOR, format_margin(total->margin).text);
    table_put(table, "EACH", COLUMN_RIGHT | COLUMN_MINOR,
              format_rate_like(total, rate_of(total) / (double)MAX(round->hosts, 1)).text);
    table_put(table, "SCALING", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_percent(round->efficiency).text)
        ->tone = round->efficiency < POOR_SCALING ? TONE_WARNING : TONE_PLAIN;
    table_put(table, "p99", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_ns(total->latency_ns.p99).text);
    table_put(table, "LIMIT", COLUMN_LEFT, limit_name(total));
}

void view_rounds(struct page *page, const struct result *result)
{
    struct selection headlines = {0};
    bool targets_differ = false;
    FOR_EACH (total, result->measurements) {
        if (total->scope != SCOPE_TOTAL)
            continue;
        LIST_PUSH(headlines, total);
        targets_differ |= total->target && !text_equal(total->target, headlines.items[0]->target);
    }
    if (result->cluster->rounds.count > 0)
        page_add(page, BLOCK_HEADING, "Hosts together, over the window in which all ran");
    struct table *table = page_table(page);
    FOR_EACH (round, result->cluster->rounds) {
        const struct measurement *total = result_measurement(result, round->measurement);
        if (!total)
            continue;
        char *name = name_of(total, &headlines);
        table_put(table, "TARGET", COLUMN_WRAP | COLUMN_OPTIONAL,
                  targets_differ ? total->target : NULL);
        add_round(table, round, total, name);
        free(name);
    }
    page_break(page);
    free((void *)headlines.items);
}

static bool is_core_of(const struct measurement *core, const struct measurement *first)
{
    return core->scope == SCOPE_CORE && core->cpus.count > 0 && known(rate_of(core)) &&
           text_equal(core->host, first->host) && text_equal(core->test, first->test) &&
           text_equal(core->target, first->target) && text_equal(core->stage, first->stage) &&
           core->block_bytes == first->block_bytes;
}

static void add_core(struct table *table, const char *title, const struct measurement *core)
{
    table_put(table, title, COLUMN_RIGHT, format_whole(core->cpus.items[0]).text);
    add_rate(in_column(table, "RATE", COLUMN_RIGHT), core);
}

void view_host_cores(struct page *page, const struct result *result)
{
    struct core_range {
        const struct measurement *slowest, *fastest;
    };
    LIST(struct core_range) ranges = {0};
    FOR_EACH (core, result->measurements) {
        if (!is_core_of(core, core))
            continue;
        size_t at = ranges.count;
        while (at > 0 && !is_core_of(core, ranges.items[at - 1].slowest))
            at--;
        if (at == 0) {
            LIST_PUSH(ranges, {core, core});
            continue;
        }
        struct core_range *range = &ranges.items[at - 1];
        range->slowest = rate_of(core) < rate_of(range->slowest) ? core : range->slowest;
        range->fastest = rate_of(core) > rate_of(range->fastest) ? core : range->fastest;
    }
    if (ranges.count == 0)
        return;
    page_add(page, BLOCK_HEADING, "Each core alone");
    struct table *table = page_table(page);
    FOR_EACH (range, ranges) {
        const struct selection none = {0};
        table_put(table, "HOST", COLUMN_WRAP | COLUMN_OPTIONAL, range.slowest->host);
        table_take(table, "TEST", COLUMN_WRAP | COLUMN_OPTIONAL, name_of(range.slowest, &none));
        table_put(table, "TARGET", COLUMN_WRAP | COLUMN_OPTIONAL, range.slowest->target);
        add_core(table, "SLOWEST CORE", range.slowest);
        add_core(table, "FASTEST CORE", range.fastest);
    }
    free(ranges.items);
}
