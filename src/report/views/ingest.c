#include "base/text.h"
#include "base/units.h"
#include "model/ingest_detail.h"
#include "report/header.h"
#include "report/trust_summary.h"
#include "report/views.h"

// One rung cannot cost more than the whole, so beyond this the samples are noise.
#define ROUGH_COST_SHARE 1.25

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void view_workload(struct page *page, const struct measurement *measurement,
                          const char *where)
{
    const struct ingest_detail *detail = measurement->ingest;
    const double objects = (double)measurement->objects;
    char *text = text_format("%.0f object%s of %s%s (%s), %.0f worker%s%s%s", objects,
                             plural(objects), format_size((double)measurement->object_bytes).text,
                             detail->sizes_from ? " on average" : "",
                             format_bytes(detail->workload_bytes).text,
                             (double)measurement->workers, plural((double)measurement->workers),
                             where ? ", into " : "", where ? where : "");
    page_add(page, BLOCK_HEADING, "%s", text);
    free(text);
    if (detail->sample || detail->compressibility > 0)
        page_add(page, BLOCK_TEXT, "gzip can remove %s of the data%s%s.",
                 format_percent(detail->compressibility).text,
                 detail->sample ? ", which is taken from " : "",
                 detail->sample ? detail->sample : "");
}

static void rung_cell(struct table *table, const struct measurement *rung)
{
    if (role_of(rung) == RUNG_NETWORK)
        table_text(table, rung->ingest->loopback ? "loopback alone" : "network alone");
    else if (role_of(rung) == RUNG_DISK)
        table_text(table, "disk alone");
    else if (role_of(rung) == RUNG_BOTH)
        table_text(table, "both");
    else if (role_of(rung) == RUNG_REPLICAS)
        table_cell(table, "+ %.0f replicas", (double)rung->replicas);
    else
        table_cell(table, "+ %s", or_dash(rung->stage));
}

static void cost_cell(struct table *table, const struct measurement *rung,
                      const struct measurement *top)
{
    const double cost = rung->ingest->cost_seconds;
    if (!known(cost) || cost == 0) {
        table_text(table, NULL);
        return;
    }
    struct cell *cell =
        table_cell(table, "%s%s", cost < 0 ? "-" : "", format_seconds(fabs(cost)).text);
    cell->bar = fmin(fmax(cost, 0) / top->ingest->floor_seconds, 1);
    if (text_equal(rung->stage, top->ingest->costliest))
        cell->tone = TONE_WARNING;
}

static void view_rungs(struct page *page, struct measurement *const *rungs, size_t count)
{
    struct table *table = page_table(page);
    for (size_t i = 0; i < count; i++) {
        const struct measurement *rung = rungs[i];
        rung_cell(in_column(table, "RUNG", COLUMN_LEFT), rung);
        table_text(in_column(table, "RATE", COLUMN_RIGHT),
                   format_byte_rate(rung->bytes_per_second).text);
        table_text(in_column(table, "ERROR", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR),
                   format_margin(rung->margin).text);
        table_text(in_column(table, "OBJECTS", COLUMN_RIGHT | COLUMN_MINOR),
                   format_per_second(rung->ops_per_second).text);
        table_text(in_column(table, "FLOOR", COLUMN_RIGHT),
                   format_seconds(rung->ingest->floor_seconds).text);
        table_text(in_column(table, "LIMIT", COLUMN_LEFT), rung->incomplete ? "cut short"
                                                           : rung->limit ? cause_names[rung->limit]
                                                                         : NULL);
        cost_cell(in_column(table, "ADDS", COLUMN_OPTIONAL), rung, rungs[count - 1]);
    }
    page_break(page);
}

static void view_floor(struct page *page, struct measurement *const *rungs, size_t count)
{
    const struct measurement *top = rungs[count - 1];
    const double floor_seconds = top->ingest->floor_seconds;
    if (top->scope != SCOPE_TOTAL || !known(floor_seconds))
        return;
    char *answer = text_format(
        "The floor is %s: %s, or %s objects a second.", format_seconds(floor_seconds).text,
        format_byte_rate(top->bytes_per_second).text, format_count(top->ops_per_second).text);
    for (size_t i = 0; i < count; i++) {
        if (!top->ingest->costliest || !text_equal(rungs[i]->stage, top->ingest->costliest))
            continue;
        const double share = rungs[i]->ingest->cost_seconds / floor_seconds;
        if (share > ROUGH_COST_SHARE)
            text_append(&answer, " The rungs vary too much to say which costs most.");
        else
            text_append(&answer, " The %s rung costs most: %s of it.", rungs[i]->stage,
                        format_percent(fmin(share, 1)).text);
    }
    page_add(page, BLOCK_ANSWER, "%s", answer);
    free(answer);
    if (top->limit)
        page_add(page, BLOCK_TEXT, "Limit: %s. %s", cause_names[top->limit],
                 top->limit_evidence ? top->limit_evidence : "");
    if (known(top->latency_ns.p50))
        page_add(page, BLOCK_TEXT,
                 "An object took %s to be acknowledged (median), and at worst %s.",
                 format_ns(top->latency_ns.p50).text, format_ns(top->latency_ns.max).text);
    for (size_t i = 0; i < count; i++) {
        const struct measurement *rung = rungs[i];
        if (rung == top && rung->trust && rung->trust != TRUST_SUSPECT)
            page_add(page, BLOCK_TEXT, "%s. %s",
                     rung->trust == TRUST_VERIFIED ? "Verified" : "Not verified",
                     or_dash(rung->trust_evidence));
        else if (rung->trust == TRUST_SUSPECT)
            page_note(page, TONE_WARNING, "The %s rung is suspect. %s", or_dash(rung->stage),
                      or_dash(rung->trust_evidence));
    }
}

static bool is_rung(const struct measurement *measurement)
{
    return measurement->resource == RESOURCE_INGEST && measurement->ingest;
}

static bool is_upload(const struct measurement *measurement)
{
    return measurement->resource == RESOURCE_APP && measurement->ingest;
}

static void view_ladder(struct page *page, struct measurement *const *rungs, size_t count)
{
    view_workload(page, rungs[0], rungs[0]->target ? rungs[0]->target : rungs[0]->peer);
    view_rungs(page, rungs, count);
    view_floor(page, rungs, count);
}

static void upload_row(struct table *table, const struct measurement *upload, double best)
{
    table_text(in_column(table, "URL", COLUMN_WRAP), upload->target);
    table_text(in_column(table, "RATE", COLUMN_RIGHT),
               format_byte_rate(upload->bytes_per_second).text);
    table_text(in_column(table, "OF BEST", COLUMN_RIGHT | COLUMN_OPTIONAL),
               known(best) ? format_percent(upload->bytes_per_second / best).text : NULL);
    table_text(in_column(table, "OBJECTS", COLUMN_RIGHT),
               format_per_second(upload->ops_per_second).text);
    table_text(in_column(table, "TIME", COLUMN_RIGHT | COLUMN_MINOR),
               format_seconds(upload->seconds).text);
    table_text(in_column(table, "p50", COLUMN_RIGHT | COLUMN_MINOR),
               format_ns(upload->latency_ns.p50).text);
    table_text(in_column(table, "p99", COLUMN_RIGHT | COLUMN_MINOR),
               format_ns(upload->latency_ns.p99).text);
    in_column(table, "FAILED", COLUMN_RIGHT | COLUMN_OPTIONAL);
    if (upload->ingest->failed_objects > 0)
        table_cell(table, "%.0f", upload->ingest->failed_objects)->tone = TONE_FAILURE;
    else
        table_text(table, NULL);
    table_text(in_column(table, "OWN CPU", COLUMN_RIGHT),
               format_percent(upload->cpu.seconds / upload->seconds).text);
}

static void view_uploads(struct page *page, struct measurement *const *uploads, size_t count)
{
    const struct measurement *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (measurement_is_sound(uploads[i]) &&
            (!best || uploads[i]->bytes_per_second > best->bytes_per_second))
            best = uploads[i];
    view_workload(page, uploads[0], NULL);
    struct table *table = page_table(page);
    for (size_t i = 0; i < count; i++)
        upload_row(table, uploads[i], best && count > 1 ? best->bytes_per_second : NAN);
    page_break(page);
    if (!best)
        return;
    page_add(page, BLOCK_ANSWER, "%s %s %s, or %s objects a second.", or_dash(best->target),
             count > 1 ? "was the fastest, at" : "took",
             format_byte_rate(best->bytes_per_second).text,
             format_count(best->ops_per_second).text);
    page_add(page, BLOCK_TEXT, "OWN CPU is the sender's, as a share of one core. %s",
             best->limit_evidence ? best->limit_evidence : "");
}

// A ladder ends at its total, and a table of uploads where the workload changes.
static bool belongs_with(const struct measurement *next, const struct measurement *last)
{
    if (is_rung(last))
        return is_rung(next) && last->scope == SCOPE_STEP && role_of(next) != RUNG_NETWORK;
    return is_upload(last) && is_upload(next) && next->object_bytes == last->object_bytes;
}

void view_ingest(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    struct measurement *const *items = result->measurements.items;
    for (size_t first = 0, count; first < result->measurements.count; first += count) {
        for (count = 1; first + count < result->measurements.count &&
                        belongs_with(items[first + count], items[first + count - 1]);)
            count++;
        if (is_rung(items[first]))
            view_ladder(page, items + first, count);
        else if (is_upload(items[first]))
            view_uploads(page, items + first, count);
    }
}
