#include "base/text.h"
#include "base/units.h"
#include "diagnose/ingest/knee.h"
#include "model/ingest_detail.h"
#include "report/views.h"

// One rung cannot cost more than the whole, so beyond this the samples are noise.
#define ROUGH_COST_SHARE 1.25

// The measurements of one workload.
struct rung_group {
    struct measurement **items;
    size_t count;
};

static bool is_ladders(const struct measurement *measurement)
{
    return measurement->resource == RESOURCE_INGEST && measurement->ingest;
}

static bool is_upload(const struct measurement *measurement)
{
    return measurement->resource == RESOURCE_APP && measurement->ingest;
}

static bool is_rung(const struct measurement *measurement)
{
    return is_ladders(measurement) && measurement->direction != DIRECTION_READ;
}

static const char *place_of(const struct measurement *measurement)
{
    return measurement->target ? measurement->target : measurement->peer ? measurement->peer : "-";
}

static void view_workload(struct page *page, const struct measurement *measurement, bool workers)
{
    const struct ingest_detail *detail = measurement->ingest;
    const double objects = (double)measurement->objects;
    char *text = text_format("%.0f object%s of %s%s (%s)", objects, plural(objects),
                             format_size((double)measurement->object_bytes).text,
                             detail->sizes_from ? " on average" : "",
                             format_bytes(detail->workload_bytes).text);
    if (workers)
        text_append(&text, ", %.0f worker%s", (double)measurement->workers,
                    plural((double)measurement->workers));
    if (is_ladders(measurement))
        text_append(&text, ", into %s", place_of(measurement));
    page_add(page, BLOCK_HEADING, "%s", text);
    free(text);
    if (detail->sample || detail->compressibility > 0)
        page_add(page, BLOCK_TEXT, "gzip can remove %s of the data%s%s.",
                 format_percent(detail->compressibility).text,
                 detail->sample ? ", which is taken from " : "",
                 detail->sample ? detail->sample : "");
}

static void count_cell(struct table *table, const char *title, double count, enum tone tone)
{
    in_column(table, title, COLUMN_RIGHT | COLUMN_OPTIONAL);
    if (count > 0)
        table_cell(table, "%.0f", count)->tone = tone;
    else
        table_text(table, NULL);
}

// Totals of one kind and direction, which stand side by side in a table.
struct totals_view {
    LIST(const struct measurement *) rows;
    const struct measurement *best;
    bool workers_vary, places_vary;
};

static void total_row(struct table *table, const struct totals_view *view,
                      const struct measurement *total)
{
    const struct ingest_detail *detail = total->ingest;
    const bool reads = total->direction == DIRECTION_READ;
    if (is_upload(total))
        table_put(table, reads ? "READ BACK FROM" : "URL", COLUMN_WRAP, total->target);
    if (view->workers_vary)
        count_cell(table, "WORKERS", (double)total->workers, TONE_PLAIN);
    table_put(table, reads && !is_upload(total) ? "READ BACK" : "RATE", COLUMN_RIGHT,
              format_byte_rate(total->bytes_per_second).text);
    if (view->best && view->rows.count > 1)
        table_put(table, "OF BEST", COLUMN_RIGHT,
                  format_percent(total->bytes_per_second / view->best->bytes_per_second).text);
    table_put(table, "OBJECTS", COLUMN_RIGHT, format_per_second(total->ops_per_second).text);
    if (reads)
        table_put(table, "FIRST BYTE", COLUMN_RIGHT, format_ns(detail->first_byte_ns.p50).text);
    // A knee is read from the latencies.
    const unsigned latency = COLUMN_RIGHT | (view->workers_vary ? 0 : COLUMN_MINOR);
    table_put(table, "p50", latency, format_ns(total->latency_ns.p50).text);
    table_put(table, "p99", latency, format_ns(total->latency_ns.p99).text);
    table_put(table, "TIME", COLUMN_RIGHT | COLUMN_MINOR, format_seconds(total->seconds).text);
    count_cell(table, "THROTTLED", detail->throttled_requests, TONE_WARNING);
    count_cell(table, "RETRIES", detail->retries, TONE_WARNING);
    count_cell(table, "FAILED", detail->failed_objects, TONE_FAILURE);
    count_cell(table, "CORRUPT", detail->corrupt_objects, TONE_FAILURE);
    if (is_upload(total))
        table_put(table, "OWN CPU", COLUMN_RIGHT | COLUMN_MINOR,
                  format_percent(total->cpu.seconds / total->seconds).text);
    else
        table_put(table, "LIMIT", COLUMN_LEFT, limit_name(total));
}

static void view_knee(struct page *page, const struct result *result,
                      const struct measurement *fastest, bool named)
{
    const struct knee_series series = knee_series_of(result, fastest);
    const struct measurement *knee = NULL;
    FOR_EACH (total, series)
        knee = total->workers == fastest->knee.workers ? total : knee;
    const struct measurement *most = knee ? series.items[series.count - 1] : NULL;
    const char *place = named ? place_of(fastest) : "";
    if (knee && knee != most)
        page_add(
            page, BLOCK_ANSWER,
            "%s%sMore workers stopped helping at %.0f: %.0f got %s of that rate, and an object "
            "took %s instead of %s.",
            place, named ? ": " : "", (double)knee->workers, (double)most->workers,
            format_percent(most->bytes_per_second / knee->bytes_per_second).text,
            format_ns(most->latency_ns.p50).text, format_ns(knee->latency_ns.p50).text);
    else if (knee)
        page_add(page, BLOCK_ANSWER, "%s%sThe rate was still rising at %.0f workers. Try more.",
                 place, named ? ": " : "", (double)most->workers);
    free((void *)series.items);
}

static void view_best(struct page *page, const struct totals_view *view)
{
    const struct measurement *best = view->best;
    const struct label rate = format_byte_rate(best->bytes_per_second);
    const struct label objects = format_count(best->ops_per_second);
    if (best->direction == DIRECTION_READ)
        page_add(page, BLOCK_ANSWER,
                 "Every object came back right from %s, at %s%s, or %s objects a second.",
                 place_of(best), view->rows.count > 1 ? "best " : "", rate.text, objects.text);
    else if (is_upload(best))
        page_add(page, BLOCK_ANSWER, "%s %s %s, or %s objects a second.", place_of(best),
                 view->places_vary    ? "was the fastest, at"
                 : view->workers_vary ? "took up to"
                                      : "took",
                 rate.text, objects.text);
}

static void view_method(struct page *page, const struct measurement *best, bool explained)
{
    const struct ingest_detail *detail = best->ingest;
    if (best->direction == DIRECTION_READ) {
        if (is_ladders(best) && best->limit)
            page_add(page, BLOCK_TEXT, "Limit: %s. %s", cause_names[best->limit],
                     best->limit_evidence ? best->limit_evidence : "");
        page_add(page, BLOCK_TEXT, "%s", best->trust_evidence ? best->trust_evidence : "");
        return;
    }
    if (!is_upload(best))
        return;
    if (detail->part_bytes)
        page_add(page, BLOCK_TEXT, "Objects above %s went up in parts of that size.",
                 format_size((double)detail->part_bytes).text);
    if (detail->batches > 1)
        page_add(page, BLOCK_TEXT, "They went in %.0f batches, each deleted outside the clock.",
                 (double)detail->batches);
    if (!explained)
        page_add(page, BLOCK_TEXT,
                 "OWN CPU is the sender's and the machine's interrupts, as a share of one core. %s",
                 best->limit_evidence ? best->limit_evidence : "");
}

static void view_totals(struct page *page, const struct result *result, struct rung_group group,
                        bool reads)
{
    struct totals_view view = {0};
    FOR_EACH (total, group) {
        if (total->scope == SCOPE_STEP || (total->direction == DIRECTION_READ) != reads)
            continue;
        LIST_PUSH(view.rows, total);
        view.workers_vary |= total->workers != view.rows.items[0]->workers;
        view.places_vary |= !text_equal(total->target, view.rows.items[0]->target);
        if (measurement_is_sound(total) &&
            (!view.best || total->bytes_per_second > view.best->bytes_per_second))
            view.best = total;
    }
    // A single ladder has said all there is about its top rung.
    if (view.rows.count && (reads || view.workers_vary || is_upload(group.items[0]))) {
        if (!reads)
            view_workload(page, view.rows.items[0], !view.workers_vary);
        page_break(page);
        struct table *table = page_table(page);
        FOR_EACH (total, view.rows)
            total_row(table, &view, total);
        page_break(page);
        if (view.best)
            view_best(page, &view);
        FOR_EACH (total, view.rows)
            if (total->knee.workers)
                view_knee(page, result, total, view.places_vary);
        if (view.best)
            view_method(page, view.best, result->verdicts.count > 0);
    }
    free((void *)view.rows.items);
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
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

// `rungs` are lowest first.
static void view_rungs(struct page *page, struct measurement *const *rungs, size_t count)
{
    struct table *table = page_table(page);
    for (size_t i = 0; i < count; i++) {
        const struct measurement *rung = rungs[i];
        rung_cell(in_column(table, "RUNG", COLUMN_LEFT), rung);
        table_put(table, "RATE", COLUMN_RIGHT, format_byte_rate(rung->bytes_per_second).text);
        table_put(table, "ERROR", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
                  format_margin(rung->margin).text);
        table_put(table, "OBJECTS", COLUMN_RIGHT | COLUMN_MINOR,
                  format_per_second(rung->ops_per_second).text);
        table_put(table, "FLOOR", COLUMN_RIGHT, format_seconds(rung->ingest->floor_seconds).text);
        table_put(table, "LIMIT", COLUMN_LEFT, rung->incomplete ? "cut short" : limit_name(rung));
        cost_cell(in_column(table, "ADDS", COLUMN_OPTIONAL), rung, rungs[count - 1]);
    }
    page_break(page);
}

// Whether a reader would expect this limit from the rung's name.
static bool suits(const struct measurement *rung, enum cause limit)
{
    switch (role_of(rung)) {
    case RUNG_NETWORK:
        return limit == CAUSE_NETWORK;
    case RUNG_DISK:
        return limit == CAUSE_DISK || limit == CAUSE_THROTTLE;
    case RUNG_COMMIT:
        return limit == CAUSE_SYNC;
    case ROLE_OTHER:
        return limit == CAUSE_CPU;
    default:
        return true;
    }
}

// The costliest rung is the step that adds most time, and the limit is the resource that runs out.
static void reconcile(struct page *page, const struct measurement *costliest,
                      const struct measurement *top)
{
    if (!costliest || top->limit == CAUSE_UNKNOWN || suits(costliest, top->limit))
        return;
    const char *limit = cause_names[top->limit];
    if (role_of(costliest) == RUNG_NETWORK && costliest->ingest->loopback &&
        top->limit == CAUSE_CPU)
        page_add(
            page, BLOCK_TEXT,
            "Both are true: over loopback, what the network rung costs is CPU time for copying.");
    else if (costliest->limit == top->limit)
        page_add(page, BLOCK_TEXT,
                 "Both are true: the %s rung is slow because it runs into that limit (%s) itself.",
                 costliest->stage, limit);
    else
        page_add(page, BLOCK_TEXT,
                 "Both are true: the %s rung adds the most time, but with every step running at "
                 "once, this limit (%s) is the one that is reached.",
                 costliest->stage, limit);
}

// The rung below a commit at the top does all the same work but the syncs.
static void view_unsynced_floor(struct page *page, const struct measurement *below,
                                const struct measurement *top)
{
    if (role_of(top) == RUNG_COMMIT && (top->ingest->layout || top->limit == CAUSE_SYNC) &&
        known(below->ingest->floor_seconds))
        page_add(page, BLOCK_ANSWER,
                 "Without a sync for each object, as most repositories store, it is %s: %s, or %s "
                 "objects a second.",
                 format_seconds(below->ingest->floor_seconds).text,
                 format_byte_rate(below->bytes_per_second).text,
                 format_count(below->ops_per_second).text);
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
    const struct measurement *costliest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!top->ingest->costliest || !text_equal(rungs[i]->stage, top->ingest->costliest))
            continue;
        const double share = rungs[i]->ingest->cost_seconds / floor_seconds;
        costliest = share > ROUGH_COST_SHARE ? NULL : rungs[i];
        if (costliest)
            text_append(&answer, " The %s rung costs most: %s of it.", rungs[i]->stage,
                        format_percent(fmin(share, 1)).text);
        else
            text_append(&answer, " The rungs vary too much to say which costs most.");
    }
    page_add(page, BLOCK_ANSWER, "%s", answer);
    free(answer);
    if (count > 1)
        view_unsynced_floor(page, rungs[count - 2], top);
    if (top->limit) {
        page_add(page, BLOCK_TEXT, "Limit: %s. %s", cause_names[top->limit],
                 top->limit_evidence ? top->limit_evidence : "");
        reconcile(page, costliest, top);
    }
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

// Of ladders that differ only in their workers, the one at the knee stands for all.
static void view_ladders(struct page *page, struct rung_group group)
{
    uint64_t knee = 0;
    FOR_EACH (rung, group)
        knee = is_rung(rung) && rung->knee.workers ? rung->knee.workers : knee;
    for (size_t first = 0, end; first < group.count; first = end) {
        struct measurement *const *rungs = group.items;
        for (end = first + 1; end < group.count && rungs[end - 1]->scope == SCOPE_STEP &&
                              is_rung(rungs[end]) && role_of(rungs[end]) != RUNG_NETWORK;)
            end++;
        const struct measurement *top = rungs[end - 1];
        if (!is_rung(rungs[first]) ||
            (knee && top->workers != knee && top->scope == SCOPE_TOTAL && !top->incomplete))
            continue;
        view_workload(page, rungs[first], true);
        view_rungs(page, rungs + first, end - first);
        view_floor(page, rungs + first, end - first);
    }
}

static bool belongs_with(const struct measurement *next, const struct measurement *first)
{
    return first->ingest && next->ingest && next->resource == first->resource &&
           next->object_bytes == first->object_bytes;
}

void view_ingest(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    struct measurement **items = result->measurements.items;
    for (size_t first = 0, end; first < result->measurements.count; first = end) {
        for (end = first + 1;
             end < result->measurements.count && belongs_with(items[end], items[first]);)
            end++;
        if (!is_ladders(items[first]) && !is_upload(items[first]))
            continue;
        const struct rung_group group = {items + first, end - first};
        view_ladders(page, group);
        view_totals(page, result, group, false);
        view_totals(page, result, group, true);
    }
    view_explain(page, result);
}
