#include "report/views.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "model/disk_detail.h"
#include "model/traits.h"

static bool is_headline(const struct measurement *measurement)
{
    return measurement->disk &&
           (measurement->scope == SCOPE_TOTAL || role_of(measurement) == ROLE_CEILING);
}

static bool is_core_row(const struct measurement *measurement)
{
    // The stage of `files` is its phase, and it has no other steps.
    const bool files_together =
        measurement->scope == SCOPE_STEP && test_of(measurement) == TEST_FILES;
    return measurement->disk && (measurement->scope == SCOPE_CORE || files_together ||
                                 role_of(measurement) == ROLE_SCALING);
}

static struct selection rows_of(const struct result *result, const char *target,
                                bool (*wanted)(const struct measurement *))
{
    struct selection rows = {0};
    FOR_EACH (measurement, result->measurements)
        if (wanted(measurement) && text_equal(measurement->target, target))
            LIST_PUSH(rows, measurement);
    return rows;
}

static void add_test_name(struct table *table, const struct measurement *measurement)
{
    const char *variant = test_of(measurement) == TEST_FILES
                              ? measurement->stage
                              : commit_shape_names[measurement->disk->commit];
    table_cell(table, "%s%s%s", measurement->test ? measurement->test : "-",
               variant && *variant ? " " : "", variant ? variant : "");
}

static void add_depth(struct table *table, const struct measurement *measurement)
{
    if (measurement->workers > 1)
        table_cell(table, "%llux%llu", (unsigned long long)measurement->workers,
                   (unsigned long long)measurement->depth);
    else
        table_cell(table, "%llu", (unsigned long long)measurement->depth);
}

// The two sides of a mixed load, each with its own latency.
static void view_sides(struct page *page, const struct selection *rows)
{
    struct table *table = page_table(page);
    FOR_EACH (row, *rows) {
        const struct disk_operations *sides[] = {row->disk->reads, row->disk->writes};
        for (size_t i = 0; i < COUNT_OF(sides) && sides[0] && sides[1]; i++) {
            const struct latency *latency = &sides[i]->latency_ns;
            table_cell(in_column(table, "TEST", COLUMN_LEFT), "%s %s",
                       row->test ? row->test : "mixed", i ? "writes" : "reads");
            table_put(table, "BLOCK", COLUMN_RIGHT, format_size((double)row->block_bytes).text);
            add_depth(in_column(table, "DEPTH", COLUMN_RIGHT), row);
            table_figure(in_column(table, "RATE", COLUMN_RIGHT), row,
                         format_byte_rate(row->disk->no_op ? NAN : sides[i]->bytes_per_second));
            table_figure(in_column(table, "IOPS", COLUMN_RIGHT), row,
                         format_count(sides[i]->ops_per_second));
            table_put(table, "p50", COLUMN_RIGHT, format_ns(latency->p50).text);
            table_put(table, "p99", COLUMN_RIGHT, format_ns(latency->p99).text);
            table_put(table, "MAX", COLUMN_RIGHT | COLUMN_MINOR, format_ns(latency->max).text);
        }
    }
}

static void view_figures(struct page *page, const struct selection *rows)
{
    bool paced = false;
    bool spans_differ = false;
    FOR_EACH (row, *rows) {
        paced |= known(row->offered_ops_per_second);
        FOR_EACH (other, *rows)
            spans_differ |= text_equal(row->test, other->test) &&
                            row->block_bytes == other->block_bytes && row->depth == other->depth &&
                            !row->disk->commit && !paced &&
                            row->disk->span_bytes > 1.5 * other->disk->span_bytes;
    }
    struct table *table = page_table(page);
    FOR_EACH (row, *rows) {
        add_test_name(in_column(table, "TEST", COLUMN_LEFT), row);
        table_put(table, "SPAN", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_size(spans_differ ? row->disk->span_bytes : NAN).text);
        table_put(table, "BLOCK", COLUMN_RIGHT, format_size((double)row->block_bytes).text);
        add_depth(in_column(table, "DEPTH", COLUMN_RIGHT), row);
        table_put(table, "OFFERED", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  known(row->offered_share) ? format_percent(row->offered_share).text
                                            : format_count(row->offered_ops_per_second).text);
        table_figure(in_column(table, "RATE", COLUMN_RIGHT | (paced ? COLUMN_MINOR : 0)), row,
                     format_byte_rate(row->disk->no_op ? NAN : row->bytes_per_second));
        table_figure(in_column(table, "IOPS", COLUMN_RIGHT), row,
                     format_count(row->ops_per_second));
        table_put(table, "ERROR", COLUMN_RIGHT, format_margin(row->margin).text);
        table_put(table, "p50", COLUMN_RIGHT | (paced ? 0 : COLUMN_MINOR),
                  format_ns(row->latency_ns.p50).text);
        table_put(table, "p99", COLUMN_RIGHT, format_ns(row->latency_ns.p99).text);
        table_put(table, "MAX", COLUMN_RIGHT | COLUMN_MINOR, format_ns(row->latency_ns.max).text);
        table_put(table, "LIMIT", COLUMN_LEFT, limit_name(row));
    }
}

// Only a row's first line names its test.
static void begin_line(struct table *table, const struct measurement *row, const char *label,
                       bool *named)
{
    if (*named)
        table_text(table, "");
    else
        add_test_name(table, row);
    *named = true;
    table_text(table, label);
}

static void add_reach(struct table *table, const struct measurement *row, bool *named)
{
    const struct cache_below *cache = row->disk->cache;
    if (known(row->held_seconds)) {
        begin_line(table, row, "burst", named);
        table_cell(table, "%s for %s and %s without a break.",
                   known(row->step_down.at_seconds) ? "After the step, it held"
                                                    : "None was seen: it held",
                   format_seconds(row->held_seconds).text, format_bytes(row->held_bytes).text);
    }
    if (cache && !cache->sign) {
        begin_line(table, row, "cache", named);
        table_cell(table, "None was seen below this machine, up to %s%s.",
                   format_bytes(cache->checked_bytes).text,
                   cache->device_read ? ", or against the device's other data"
                                      : "; a larger one is not ruled out");
    } else if (cache && cache->passed) {
        begin_line(table, row, "cache", named);
        table_text(table, "The figure was taken behind the cache below this machine.");
    }
}

static void add_evidence(struct table *table, const struct measurement *row)
{
    const struct disk_detail *disk = row->disk;
    bool named = false;
    begin_line(table, row, "limit", &named);
    table_text(table, row->limit_evidence);
    if (row->incomplete)
        return;
    if (row->knee.depth) {
        begin_line(table, row, "knee", &named);
        table_cell(table,
                   "A total depth of %llu is within 5%% of the ceiling, at a median latency of %s.",
                   (unsigned long long)row->knee.depth * MAX(row->knee.workers, 1),
                   format_ns(row->knee.latency_ns.p50).text);
    }
    if (known(disk->unsynced_bytes_per_second)) {
        begin_line(table, row, "cache", &named);
        table_cell(table, "Without the syncs, dd would have printed %s.",
                   format_byte_rate(disk->unsynced_bytes_per_second).text);
    }
    if (disk->wrapped) {
        begin_line(table, row, "space", &named);
        table_cell(table, "It filled its %s, then wrapped round and overwrote it.",
                   format_size(disk->span_bytes).text);
    }
    add_reach(table, row, &named);
    begin_line(table, row, row->trust == TRUST_SUSPECT ? "suspect" : "proof", &named);
    table_text(table, row->trust_evidence)->tone =
        row->trust == TRUST_SUSPECT ? TONE_WARNING : TONE_PLAIN;
    begin_line(table, row, "cost", &named);
    struct cell *cost =
        table_cell(table, "%s of CPU for each operation, over %s",
                   format_ns(row->cpu.ns_per_op).text, format_seconds(row->seconds).text);
    if (row->rounds.count)
        text_append(&cost->text, " in %zu rounds", row->rounds.count);
    if (disk->tool_share >= 0.01)
        text_append(&cost->text, "; %s of ioceil's own ceiling",
                    format_percent(disk->tool_share).text);
    text_append(&cost->text, ".");
}

static void view_evidence(struct page *page, const struct selection *rows)
{
    struct table *table = page_facts(page, 2);
    for (size_t i = 0; i < rows->count; i++) {
        const struct measurement *row = rows->items[i];
        const struct measurement *above = rows->items[i ? i - 1 : 0];
        // In a sweep or a curve, only a row that says something new gets its evidence.
        if (i == 0 || !text_equal(row->test, above->test) ||
            row->disk->commit != above->disk->commit || row->limit != above->limit ||
            row->trust != above->trust)
            add_evidence(table, row);
    }
}

static const char *locality(const struct measurement *row)
{
    if (row->disk->device_node < 0)
        return NULL;
    if (row->node < 0)
        return "both";
    return row->node == row->disk->device_node ? "local" : "remote";
}

static void view_cores(struct page *page, const struct selection *rows)
{
    struct table *table = page_table(page);
    FOR_EACH (row, *rows) {
        char *cpus = cpu_list_format(row->cpus.items, row->cpus.count);
        add_test_name(in_column(table, "TEST", COLUMN_LEFT), row);
        in_column(table, "CORES", COLUMN_WRAP);
        if (row->scope == SCOPE_CORE)
            table_cell(table, "%s alone", cpus);
        else
            table_cell(table, "%llu together (%s)", (unsigned long long)row->workers, cpus);
        table_put(table, "NODE", COLUMN_OPTIONAL, format_index(row->node).text);
        table_put(table, "DEVICE IS", COLUMN_OPTIONAL, locality(row));
        add_depth(in_column(table, "DEPTH", COLUMN_RIGHT | COLUMN_MINOR), row);
        table_figure(in_column(table, "RATE", COLUMN_RIGHT), row,
                     format_byte_rate(row->disk->no_op ? NAN : row->bytes_per_second));
        table_figure(in_column(table, "IOPS", COLUMN_RIGHT), row,
                     format_count(row->ops_per_second));
        table_put(table, "ERROR", COLUMN_RIGHT | COLUMN_MINOR, format_margin(row->margin).text);
        table_put(table, "CPU PER I/O", COLUMN_RIGHT, format_ns(row->cpu.ns_per_op).text);
        table_put(table, "LIMIT", COLUMN_LEFT, limit_name(row));
        free(cpus);
    }
}

static void view_target(struct page *page, const struct result *result,
                        const struct measurement *first)
{
    const struct disk_detail *disk = first->disk;
    char *heading =
        text_copy(disk->no_op || !first->target ? "No-op: ioceil's own ceiling" : first->target);
    if (disk->device || disk->file_system)
        text_append(&heading, "   %s%s%s", disk->device ? disk->device : "",
                    disk->device && disk->file_system ? " " : "",
                    disk->file_system ? disk->file_system : "");
    if (disk->mount && !text_equal(disk->mount, first->target))
        text_append(&heading, " on %s", disk->mount);
    page_add(page, BLOCK_HEADING, "%s%s%s%s", heading, disk->buffered ? "   buffered" : "",
             disk->polled ? "   polled" : "", disk->sqpoll ? "   SQPOLL" : "");
    free(heading);

    const struct selection figures = rows_of(result, first->target, is_headline);
    const struct selection cores = rows_of(result, first->target, is_core_row);
    view_figures(page, &figures);
    view_sides(page, &figures);
    view_cores(page, &cores);
    view_evidence(page, &figures);
    free(figures.items);
    free(cores.items);
}

void view_disk(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    struct text_list shown = {0};
    FOR_EACH (measurement, result->measurements) {
        const char *target = measurement->target ? measurement->target : "";
        if (!is_headline(measurement) || text_list_has(&shown, target))
            continue;
        text_list_add(&shown, target);
        view_target(page, result, measurement);
    }
    text_list_free(&shown);
    view_trust_summary(page, result);
}
