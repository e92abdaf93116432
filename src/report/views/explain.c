#include "base/text.h"
#include "base/units.h"
#include "model/gap.h"
#include "model/source.h"
#include "report/header.h"
#include "report/views.h"
#include "report/views/budget.h"
#include "report/views/watch.h"

#define THREADS_SHOWN 5

static const char *name_of(const struct verdict *verdict)
{
    return verdict->subject ? verdict->subject : "A run";
}

static char *cause_of(const struct verdict *verdict)
{
    const char *cause = cause_names[verdict->cause ? verdict->cause : CAUSE_UNKNOWN];
    return verdict->confidence
               ? text_format("%s (%s)", cause, confidence_names[verdict->confidence])
               : text_copy(cause);
}

static const struct measurement *figures_of(const struct result *result,
                                            const struct verdict *verdict)
{
    return verdict->measurements.count ? result_measurement(result, verdict->measurements.items[0])
                                       : NULL;
}

static struct label format_run_rate(const struct gap *gap)
{
    return gap && !known(gap->bytes_per_second)
               ? format_per_second(gap->ops_per_second)
               : format_byte_rate(gap ? gap->bytes_per_second : NAN);
}

static void view_overview(struct page *page, const struct result *result)
{
    struct table *table = page_table(page);
    FOR_EACH (verdict, result->verdicts) {
        const struct measurement *figures = figures_of(result, verdict);
        char *cause = cause_of(verdict);
        table_text(in_column(table, "RUN", COLUMN_WRAP), name_of(verdict));
        table_text(in_column(table, "RATE", COLUMN_RIGHT), format_run_rate(verdict->gap).text);
        table_text(in_column(table, "LOWEST CEILING", COLUMN_RIGHT | COLUMN_OPTIONAL),
                   format_byte_rate(verdict->ceiling_bytes_per_second).text);
        table_text(in_column(table, "SHARE", COLUMN_RIGHT | COLUMN_OPTIONAL),
                   format_percent(verdict->share).text);
        table_text(in_column(table, "CAUSE", COLUMN_LEFT), cause);
        table_text(in_column(table, "NOTE", COLUMN_WRAP | COLUMN_OPTIONAL | COLUMN_MINOR),
                   figures && figures->source ? figures->source->note : NULL);
        free(cause);
    }
}

static void view_bars(struct page *page, const struct verdict *verdict, bool watched)
{
    const struct gap *gap = verdict->gap;
    struct table *table = page_table(page);
    FOR_EACH (bound, gap->bounds) {
        table_cell(in_column(table, "CEILING", COLUMN_WRAP), "%s%s",
                   bound->alternative ? "or " : "", bound->name ? bound->name : "-");
        table_text(in_column(table, "RATE", COLUMN_RIGHT | COLUMN_OPTIONAL),
                   known(bound->ops_per_second) ? format_iops(bound->ops_per_second).text
                                                : format_byte_rate(bound->bytes_per_second).text);
        struct cell *cell =
            table_text(in_column(table, "USED", COLUMN_LEFT), format_percent(bound->share).text);
        cell->bar = bound->share;
        if (!bound->alternative && (bound->exceeded || bound->cause == verdict->cause))
            cell->tone = TONE_WARNING;
        table_text(in_column(table, "FROM", COLUMN_WRAP | COLUMN_OPTIONAL), bound->basis);
    }
    if (!known(gap->cpu_share) ||
        (watched && (gap->bounds.count == 0 || verdict->budget.count > 0)))
        return;
    table_text(table, "CPU");
    table_text(table, NULL);
    struct cell *cell = table_text(table, format_percent(gap->cpu_share).text);
    cell->bar = gap->cpu_share;
    cell->tone = verdict->cause == CAUSE_CPU ? TONE_WARNING : TONE_PLAIN;
    table_text(table, watched ? "watched" : "given");
}

static void view_room(struct page *page, const struct verdict *verdict)
{
    const struct gap *gap = verdict->gap;
    if (gap->floor_seconds >= gap->seconds)
        page_note(page, TONE_PLAIN, "It took %s, which is the floor that the ceilings set.",
                  format_seconds(gap->seconds).text);
    else if (gap->floor_seconds > 0 && known(gap->seconds))
        page_note(page, TONE_PLAIN, "It took %s; the ceilings set a floor of %s.",
                  format_seconds(gap->seconds).text, format_seconds(gap->floor_seconds).text);
}

// Such as ": 76 commits/s, 1.2 MB/s written", or nothing. For the caller to free.
static char *rates_of(const struct gap *gap, const char *flow)
{
    char *text = text_copy("");
    if (gap && gap->unit && gap->ops_per_second > 0 && (flow || !(gap->bytes_per_second > 0)))
        text_append(&text, ": %s %s/s", format_count(gap->ops_per_second).text,
                    unit_names[gap->unit]);
    if (gap && gap->bytes_per_second > 0)
        text_append(&text, "%s %s%s%s", *text ? "," : ":",
                    format_byte_rate(gap->bytes_per_second).text, flow ? " " : "",
                    flow ? flow : "");
    return text;
}

static void view_verdict(struct page *page, const struct result *result,
                         const struct verdict *verdict)
{
    const struct measurement *figures = figures_of(result, verdict);
    const struct recording *watched = NULL;
    FOR_EACH (recording, result->recordings)
        if (figures && text_equal(recording->measurement, figures->id))
            watched = recording;
    char *title = watched ? view_short_command(name_of(verdict)) : text_copy(name_of(verdict));
    char *rates = rates_of(verdict->gap, watched && figures ? figures->stage : NULL);
    page_add(page, BLOCK_HEADING, "%s%s", title, rates);
    free(rates);
    char *cause = cause_of(verdict);
    const bool several = result->verdicts.count > 1;
    page_add(page, BLOCK_ANSWER, "Cause%s%s: %s. %s", several ? " for " : "", several ? title : "",
             cause, verdict->summary ? verdict->summary : "");
    free(cause);
    free(title);
    if (watched && verdict->budget.count > 0)
        view_budget(page, verdict, watched);
    else if (watched)
        view_threads(page, watched, THREADS_SHOWN);
    if (verdict->gap)
        view_bars(page, verdict, watched != NULL);
    FOR_EACH (evidence, verdict->evidence)
        page_note(page, TONE_PLAIN, "%s", evidence);
    if (verdict->gap)
        view_room(page, verdict);
    view_predictions(page, verdict);
    char *advice = text_join(&verdict->advice, " ");
    if (verdict->advice.count > 0)
        page_add(page, BLOCK_TEXT, "Next: %s", advice);
    free(advice);
    if (verdict->gap)
        FOR_EACH (command, verdict->gap->commands)
            page_add(page, BLOCK_CODE, "%s", command);
    page_break(page);
}

void view_explain(struct page *page, const struct result *result)
{
    if (result->recordings.count > 0 && page->blocks.count == 0)
        view_machine_line(page, result);
    if (result->verdicts.count > 1)
        view_overview(page, result);
    FOR_EACH (verdict, result->verdicts)
        view_verdict(page, result, verdict);
}
