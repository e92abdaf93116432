#include "base/text.h"
#include "base/units.h"
#include "model/gap.h"
#include "model/source.h"
#include "report/header.h"
#include "report/views.h"
#include "report/views/watch.h"

#define THREADS_SHOWN 5
// A gain below this is not worth a figure.
#define NOTABLE_GAIN 1.05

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

static void view_overview(struct page *page, const struct result *result)
{
    struct table *table = page_table(page);
    FOR_EACH (verdict, result->verdicts) {
        const struct measurement *figures = figures_of(result, verdict);
        char *cause = cause_of(verdict);
        table_text(in_column(table, "RUN", COLUMN_WRAP), name_of(verdict));
        table_text(in_column(table, "RATE", COLUMN_RIGHT),
                   format_byte_rate(verdict->gap ? verdict->gap->bytes_per_second : NAN).text);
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
                   format_byte_rate(bound->bytes_per_second).text);
        struct cell *cell =
            table_text(in_column(table, "USED", COLUMN_LEFT), format_percent(bound->share).text);
        cell->bar = bound->share;
        if (!bound->alternative && (bound->exceeded || bound->cause == verdict->cause))
            cell->tone = TONE_WARNING;
        table_text(in_column(table, "FROM", COLUMN_WRAP | COLUMN_OPTIONAL), bound->basis);
    }
    if (!known(gap->cpu_share) || (watched && gap->bounds.count == 0))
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
    if (gap->gain >= NOTABLE_GAIN && gap->next_ceiling)
        page_note(
            page, TONE_PLAIN,
            "A fix could make it up to %.*f times faster, before the next known ceiling: the %s.",
            gap->gain < 10 ? 1 : 0, gap->gain, gap->next_ceiling);
    else if (gap->next_ceiling)
        page_note(page, TONE_PLAIN, "A fix would gain little: the %s comes next, at once.",
                  gap->next_ceiling);
    else if (verdict->cause != CAUSE_UNKNOWN && verdict->cause != CAUSE_NONE)
        page_note(page, TONE_PLAIN,
                  "No further ceiling is known, so what a fix could gain is open.");
}

static void view_verdict(struct page *page, const struct result *result,
                         const struct verdict *verdict)
{
    const struct measurement *figures = figures_of(result, verdict);
    const struct recording *watched = NULL;
    FOR_EACH (recording, result->recordings)
        if (figures && text_equal(recording->measurement, figures->id))
            watched = recording;
    const bool rated = verdict->gap && verdict->gap->bytes_per_second > 0;
    const char *flow = rated && watched && figures ? figures->stage : NULL;
    char *title = watched ? view_short_command(name_of(verdict)) : text_copy(name_of(verdict));
    page_add(page, BLOCK_HEADING, "%s%s%s%s%s", title, rated ? ": " : "",
             rated ? format_byte_rate(verdict->gap->bytes_per_second).text : "", flow ? " " : "",
             flow ? flow : "");
    char *cause = cause_of(verdict);
    const bool several = result->verdicts.count > 1;
    page_add(page, BLOCK_ANSWER, "Cause%s%s: %s. %s", several ? " for " : "", several ? title : "",
             cause, verdict->summary ? verdict->summary : "");
    free(cause);
    free(title);
    if (verdict->gap)
        view_bars(page, verdict, watched != NULL);
    if (watched)
        view_threads(page, watched, THREADS_SHOWN);
    FOR_EACH (evidence, verdict->evidence)
        page_note(page, TONE_PLAIN, "%s", evidence);
    if (verdict->gap)
        view_room(page, verdict);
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
    if (result->recordings.count > 0)
        view_machine_line(page, result);
    if (result->verdicts.count > 1)
        view_overview(page, result);
    FOR_EACH (verdict, result->verdicts)
        view_verdict(page, result, verdict);
}
