#include "report/views/ingest.h"

#include "base/text.h"
#include "base/units.h"
#include "report/trust_summary.h"

// One rung cannot cost more than the whole, so beyond this the samples are noise.
#define ROUGH_COST_SHARE 1.25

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

void view_ladder(struct page *page, struct measurement *const *rungs, size_t count)
{
    view_rungs(page, rungs, count);
    view_floor(page, rungs, count);
}
