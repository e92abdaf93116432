#include "base/text.h"
#include "base/units.h"
#include "model/source.h"
#include "report/views.h"

#include <string.h>

#define MAX_ROWS 2000

static const struct source no_source = {.printed_bytes_per_second = NAN, .loss_share = NAN};

static const struct source *source_of(const struct measurement *run)
{
    return run->source ? run->source : &no_source;
}

static void add_size(struct table *table, uint64_t bytes)
{
    table_text(table, bytes ? format_size((double)bytes).text : NULL);
}

static void add_rate(struct table *table, const struct measurement *run)
{
    if (run->incomplete)
        table_text(table, "failed")->tone = TONE_FAILURE;
    else
        table_text(table, format_byte_rate(run->bytes_per_second).text)->tone =
            source_of(run)->cached || run->trust == TRUST_SUSPECT ? TONE_WARNING : TONE_PLAIN;
}

static const char *remark_on(const struct measurement *run)
{
    if (run->incomplete)
        return NULL;
    if (run->trust == TRUST_SUSPECT)
        return "suspect";
    if (source_of(run)->cached)
        return "cached?";
    return source_of(run)->paced ? "no ceiling" : NULL;
}

static void add_tool_row(struct table *table, const struct measurement *run)
{
    const char *test = run->test ? run->test : "";
    const char *direction =
        strstr(test, direction_names[run->direction]) ? "" : direction_names[run->direction];
    const char *place = run->target ? run->target : run->peer;
    table_put(table, "LINE", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_setting(source_of(run)->line).text);
    table_put(table, "TOOL", COLUMN_OPTIONAL, source_of(run)->tool);
    table_cell(in_column(table, "TEST", COLUMN_LEFT), "%s%s%s", test,
               *test && *direction ? " " : "", direction);
    table_put(table, "OF", COLUMN_WRAP | COLUMN_OPTIONAL, place ? place : run->name);
    add_rate(in_column(table, "RATE", COLUMN_RIGHT), run);
    table_put(table, "PRINTED", COLUMN_RIGHT | COLUMN_OPTIONAL, source_of(run)->printed);
    table_put(table, "IOPS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_count(run->ops_per_second).text);
    add_size(in_column(table, "BLOCK", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR),
             run->block_bytes);
    table_put(table, "TIME", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_seconds(run->seconds).text);
    table_put(table, "NOTE", COLUMN_OPTIONAL, remark_on(run));
}

static void add_app_row(struct table *table, const struct measurement *run)
{
    table_put(table, "LINE", COLUMN_RIGHT | COLUMN_OPTIONAL,
              format_setting(source_of(run)->line).text);
    table_put(table, "RUN", COLUMN_WRAP, run->name);
    table_put(table, "OBJECTS", COLUMN_RIGHT | COLUMN_OPTIONAL, format_setting(run->objects).text);
    add_size(in_column(table, "SIZE", COLUMN_RIGHT | COLUMN_OPTIONAL), run->object_bytes);
    table_put(table, "TIME", COLUMN_RIGHT | COLUMN_OPTIONAL, format_seconds(run->seconds).text);
    add_rate(in_column(table, "RATE", COLUMN_RIGHT | COLUMN_OPTIONAL), run);
    table_put(table, "PRINTED", COLUMN_RIGHT | COLUMN_OPTIONAL, source_of(run)->printed);
    table_put(table, "OPS/S", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_count(run->ops_per_second).text);
    table_put(table, "LATENCY", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_ns(run->latency_ns.mean).text);
    table_put(table, "NODES", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_setting(run->nodes).text);
    table_put(table, "THREADS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_setting(run->threads).text);
    table_put(table, "CLIENTS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_setting(run->clients).text);
    table_put(table, "CPU", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_percent(run->cpu_share).text);
    table_put(table, "REPLICAS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              format_setting(run->replicas).text);
    table_put(table, "NOTE", COLUMN_OPTIONAL, remark_on(run));
}

static void add_summary(struct page *page, const struct result *result)
{
    size_t failed = 0;
    size_t cached = 0;
    FOR_EACH (run, result->measurements) {
        failed += run->incomplete;
        cached += source_of(run)->cached;
    }
    const size_t figures = result->measurements.count - failed;
    char *text = text_format("Read %zu figure%s", figures, plural((double)figures));
    if (failed)
        text_append(&text, " and %zu failed run%s", failed, plural((double)failed));
    if (cached)
        text_append(&text, "; %zu may have measured the page cache", cached);
    page_add(page, BLOCK_ANSWER, "%s.", text);
    free(text);
}

// Each file has a heading, and its runs stay in their order.
void view_import(struct page *page, const struct result *result)
{
    const struct measurement *previous = NULL;
    struct table *table = NULL;
    for (size_t i = 0; i < MIN(result->measurements.count, MAX_ROWS); i++) {
        const struct measurement *run = result->measurements.items[i];
        const char *file = source_of(run)->file;
        const bool is_app = run->resource == RESOURCE_APP;
        const bool new_file = !previous || !text_equal(file, source_of(previous)->file);
        if (new_file)
            page_add(page, BLOCK_HEADING, "%s", file ? file : "Measured by ioceil");
        if (new_file || is_app != (previous->resource == RESOURCE_APP))
            table = page_table(page);
        (is_app ? add_app_row : add_tool_row)(table, run);
        previous = run;
    }
    if (result->measurements.count > MAX_ROWS)
        page_add(page, BLOCK_TEXT, "The first %d are shown; --json gives them all.", MAX_ROWS);
    add_summary(page, result);
}
