#include "report/views.h"

#include "base/text.h"
#include "model/disk_detail.h"

// A total of several jobs has no evidence of its own.
static bool is_sum(const struct measurement *row)
{
    return !known(row->disk->counters.seconds);
}

static void add_figures(struct table *table, const struct measurement *row, bool several_targets)
{
    const bool mixed = test_of(row) == TEST_RAND_MIXED || test_of(row) == TEST_SEQ_MIXED;
    table_put(table, "JOB", COLUMN_WRAP, is_sum(row) ? "in all" : row->name);
    table_put(table, "TARGET", COLUMN_WRAP | COLUMN_OPTIONAL, several_targets ? row->target : NULL);
    table_cell(in_column(table, "TEST", COLUMN_LEFT), "%s%s%s", row->test ? row->test : "-",
               mixed ? " " : "", mixed ? direction_names[row->direction] : "");
    table_put(table, "BLOCK", COLUMN_RIGHT | COLUMN_MINOR,
              format_size(row->block_bytes ? (double)row->block_bytes : NAN).text);
    in_column(table, "DEPTH", COLUMN_RIGHT | COLUMN_MINOR);
    if (row->depth && row->workers > 1)
        table_cell(table, "%jux%ju", (uintmax_t)row->workers, (uintmax_t)row->depth);
    else
        table_text(table, format_whole(row->depth ? (double)row->depth : NAN).text);
    table_figure(in_column(table, "RATE", COLUMN_RIGHT), row,
                 format_byte_rate(row->bytes_per_second));
    table_figure(in_column(table, "IOPS", COLUMN_RIGHT), row, format_count(row->ops_per_second));
    table_put(table, "ERROR", COLUMN_RIGHT, format_margin(row->margin).text);
    table_put(table, "p50", COLUMN_RIGHT, format_ns(row->latency_ns.p50).text);
    table_put(table, "p99", COLUMN_RIGHT, format_ns(row->latency_ns.p99).text);
    table_put(table, "LIMIT", COLUMN_LEFT, limit_name(row));
}

static struct table *begin_line(struct table *table, const char *job, const char *label)
{
    table_text(table, job);
    table_text(table, label);
    return table;
}

static void add_evidence(struct table *table, const struct measurement *row)
{
    const struct disk_detail *disk = row->disk;
    table_text(begin_line(table, row->name, "limit"), row->limit_evidence);
    if (row->incomplete)
        return;
    if (disk->syncs)
        table_cell(begin_line(table, "", "syncs"), "%s, with a p50 of %s and a p99 of %s%s.",
                   format_per_second(disk->syncs->ops_per_second).text,
                   format_ns(disk->syncs->latency_ns.p50).text,
                   format_ns(disk->syncs->latency_ns.p99).text,
                   disk->commit ? ", which are the latencies above" : "");
    const bool suspect = row->trust == TRUST_SUSPECT;
    table_text(begin_line(table, "", suspect ? "suspect" : "proof"), row->trust_evidence)->tone =
        suspect ? TONE_WARNING : TONE_PLAIN;
    table_cell(begin_line(table, "", "run"), "%s I/O by %s over %s, for %s.",
               disk->buffered ? "Buffered" : "Direct",
               text_equal(row->engine, "sync") ? "plain system calls" : "io_uring",
               format_size(disk->span_bytes).text, format_seconds(row->seconds).text);
}

void view_fio(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    const struct measurement *first = NULL;
    bool several_targets = false;
    FOR_EACH (row, result->measurements) {
        first = !first && row->disk ? row : first;
        several_targets |= first && row->target && !text_equal(row->target, first->target);
    }
    if (first && first->target && !several_targets)
        page_add(page, BLOCK_HEADING, "%s   %s %s", first->target,
                 first->disk->device ? first->disk->device : "",
                 first->disk->file_system ? first->disk->file_system : "");
    struct table *figures = page_table(page);
    FOR_EACH (row, result->measurements)
        if (row->disk)
            add_figures(figures, row, several_targets);

    struct table *evidence = page_facts(page, 2);
    const struct measurement *above = NULL;
    FOR_EACH (row, result->measurements) {
        // The two sides of a mixed job share their evidence.
        if (row->disk && !is_sum(row) &&
            !(above && text_equal(above->name, row->name) && above->started_at == row->started_at))
            add_evidence(evidence, row);
        above = row;
    }
    view_trust_summary(page, result);
}
