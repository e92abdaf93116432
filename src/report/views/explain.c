#include "base/text.h"
#include "base/units.h"
#include "model/gap.h"
#include "model/source.h"
#include "report/views.h"
#include "report/views/watch.h"

#include <stdio.h>

#define THREADS_SHOWN 5
#define SHOWN_SHARE 0.01
// A device that the application hardly touched is left out, unless it is the only one.
#define NOTABLE_WEIGHT_SHARE 0.02
// A gain nearer to 1 than this is none.
#define NOTABLE_GAIN 1.05

static char *describe_part(enum part part, const char *call, const char *where, const char *threads)
{
    static const char *const words[PARTS] = {
        [PART_CPU] = "CPU",         [PART_RUN_QUEUE] = "waiting for a CPU",
        [PART_SYNC] = "commits",    [PART_DISK] = "disk",
        [PART_METADATA] = "names",  [PART_MEMORY] = "memory",
        [PART_NETWORK] = "network", [PART_LOCK] = "holding a lock",
        [PART_OTHER] = "other",     [PART_IDLE] = "idle",
    };
    char *text = text_copy(words[part] ? words[part] : "other");
    if (call && (part == PART_SYNC || part == PART_DISK || part == PART_METADATA))
        text_set(&text, "%s", call);
    else if (call && part != PART_NETWORK)
        text_append(&text, ": %s", call);
    if (where)
        text_append(&text, where[0] == ':' ? ", clients of %s" : " %s", where);
    if (threads && part == PART_CPU)
        text_append(&text, ": %s", threads);
    return text;
}

static uint64_t pool_size(const struct recording *recording, const char *group)
{
    uint64_t count = 0;
    FOR_EACH (thread, recording->threads)
        count += thread->name && text_starts(thread->name, group) ? MAX(thread->count, 1) : 0;
    return count;
}

static void view_parts(struct page *page, const struct verdict *verdict,
                       const struct recording *recording)
{
    struct table *table = page_table(page);
    FOR_EACH (row, verdict->budget) {
        if (!(row->share >= SHOWN_SHARE))
            continue;
        table_take(table, "WHERE THE TIME GOES", COLUMN_WRAP,
                   describe_part(row->part, row->call, row->where, row->threads));
        table_put(table, "SHARE", COLUMN_LEFT, format_whole_percent(row->share).text)->bar =
            row->share;
        table_put(table, "AGAINST ITS CEILING", COLUMN_WRAP | COLUMN_OPTIONAL,
                  row->against ? row->against : "");
    }
    FOR_EACH (row, verdict->budget) {
        if (!(row->waiters >= 1 - SHOWN_SHARE) || !row->waiting_threads ||
            !(row->share >= SHOWN_SHARE))
            continue;
        char *text = describe_part(row->part, row->call, row->where, row->threads);
        page_note(page, TONE_PLAIN, "%.0f of %s x%llu wait behind %s.", row->waiters,
                  row->waiting_threads,
                  (unsigned long long)fmax((double)pool_size(recording, row->waiting_threads),
                                           round(row->waiters)),
                  row->part == PART_LOCK ? "the lock's holder" : text);
        free(text);
    }
}

static double weight_on(const struct recording *recording, const char *device, bool writing)
{
    double weight = 0;
    FOR_EACH (mount, recording->mounts)
        if (!device || text_list_has(&mount->devices, device))
            weight = fmax(weight, writing ? mount->write_weight
                                          : fmax(mount->read_weight, mount->write_weight));
    return weight;
}

static void view_devices(struct page *page, const struct verdict *verdict,
                         const struct recording *recording)
{
    const struct mount_use *written = recording_main_mount(recording, true);
    bool amplified = false;
    FOR_EACH (device, recording->devices) {
        if (!device->name || weight_on(recording, device->name, false) <
                                 NOTABLE_WEIGHT_SHARE * weight_on(recording, NULL, false))
            continue;
        char *text = text_format(
            "%s: %s read, %s written, %s, %s flushes/s, %s busy", device->name,
            format_byte_rate(device->read_bytes_per_second).text,
            format_byte_rate(device->write_bytes_per_second).text,
            format_iops(device->reads_per_second + device->writes_per_second).text,
            format_count(device->flushes_per_second).text, format_percent(device->busy_share).text);
        if (!amplified && verdict->gap && known(verdict->gap->write_amplification) && written &&
            text_list_has(&written->devices, device->name)) {
            text_append(&text, "; %.1f bytes stored for each one written",
                        verdict->gap->write_amplification);
            amplified = true;
        }
        page_note(page, TONE_PLAIN, "%s.", text);
        free(text);
    }
}

static void view_phases(struct page *page, const struct verdict *verdict)
{
    struct table *table = page_table(page);
    FOR_EACH (phase, verdict->phases) {
        char *text = describe_part(phase->part, NULL, phase->where, phase->threads);
        table_cell(in_column(table, "PHASE", COLUMN_LEFT), "%.0f to %.0f s", phase->from_seconds,
                   phase->until_seconds);
        table_cell(in_column(table, "MOSTLY", COLUMN_WRAP), "%s (%s)", text,
                   format_percent(phase->share).text);
        table_put(table, "CAUSE", COLUMN_LEFT, cause_names[phase->cause]);
        free(text);
    }
}

// Where a watched run's time goes, with its devices, its phases and how it was watched.
static void view_budget(struct page *page, const struct verdict *verdict,
                        const struct recording *recording)
{
    view_parts(page, verdict, recording);
    view_devices(page, verdict, recording);
    char *method = view_method(recording);
    page_note(page, TONE_PLAIN, "%s.", method);
    free(method);
    view_phases(page, verdict);
}

static struct label format_gain(double gain)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%.*f",
             gain < 0.095   ? 3
             : gain < 0.995 ? 2
             : gain < 9.95  ? 1
                            : 0,
             fmin(gain, 1e9));
    return label;
}

static char *describe_gain(const struct prediction *prediction)
{
    const double gain = prediction->gain;
    if (!known(gain))
        return known(prediction->high)
                   ? text_format("at most %sx", format_gain(prediction->high).text)
                   : text_copy("not known");
    const bool same = gain < NOTABLE_GAIN && gain > 1 / NOTABLE_GAIN;
    if (same && !(prediction->high > 1.2) && !(prediction->low < 0.8))
        return text_copy(prediction->asked ? "as now" : "no faster");
    if (!known(prediction->high))
        return text_format("%sx (from %s)", format_gain(gain).text,
                           format_gain(prediction->low).text);
    return text_format("%sx (%s to %s)", format_gain(gain).text, format_gain(prediction->low).text,
                       format_gain(prediction->high).text);
}

static char *describe_outcome(const struct prediction *prediction, const struct gap *gap)
{
    if (!(fabs(log(prediction->gain)) >= log(NOTABLE_GAIN)))
        return text_copy("");
    if (known(prediction->seconds))
        return text_format("in %s", format_seconds(prediction->seconds).text);
    if (gap && gap->unit && known(prediction->ops_per_second))
        return text_format("%s %s/s", format_count(prediction->ops_per_second).text,
                           unit_names[gap->unit]);
    return text_copy(format_byte_rate(prediction->bytes_per_second).text);
}

static void view_predictions(struct page *page, const struct verdict *verdict)
{
    struct table *table = page_table(page);
    struct text_list doubts = {0};
    FOR_EACH (prediction, verdict->predictions) {
        char *outcome = describe_outcome(prediction, verdict->gap);
        table_put(table, "IF", COLUMN_WRAP, prediction->change);
        table_take(table, "IT WOULD RUN", COLUMN_LEFT, describe_gain(prediction));
        table_put(table, "THAT IS", COLUMN_LEFT | COLUMN_OPTIONAL | COLUMN_MINOR, outcome);
        table_put(table, "THEN LIMITED BY", COLUMN_LEFT | COLUMN_OPTIONAL,
                  *outcome || prediction->asked ? cause_names[prediction->cause] : "");
        FOR_EACH (doubt, prediction->doubts)
            if ((*outcome || prediction->asked))
                text_list_add_new(&doubts, doubt);
        free(outcome);
    }
    FOR_EACH (doubt, doubts)
        page_note(page, TONE_PLAIN, "%s", doubt);
    text_list_free(&doubts);
}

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
        table_put(table, "RUN", COLUMN_WRAP, name_of(verdict));
        table_put(table, "RATE", COLUMN_RIGHT, format_run_rate(verdict->gap).text);
        table_put(table, "LOWEST CEILING", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_byte_rate(verdict->ceiling_bytes_per_second).text);
        table_put(table, "SHARE", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_percent(verdict->share).text);
        table_take(table, "CAUSE", COLUMN_LEFT, cause_of(verdict));
        table_put(table, "NOTE", COLUMN_WRAP | COLUMN_OPTIONAL | COLUMN_MINOR,
                  figures && figures->source ? figures->source->note : NULL);
    }
}

static void view_bars(struct page *page, const struct verdict *verdict, bool watched)
{
    const struct gap *gap = verdict->gap;
    struct table *table = page_table(page);
    FOR_EACH (bound, gap->bounds) {
        table_cell(in_column(table, "CEILING", COLUMN_WRAP), "%s%s",
                   bound->alternative ? "or " : "", bound->name ? bound->name : "-");
        table_put(table, "RATE", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  known(bound->ops_per_second) ? format_iops(bound->ops_per_second).text
                                               : format_byte_rate(bound->bytes_per_second).text);
        struct cell *cell =
            table_put(table, "USED", COLUMN_LEFT, format_percent(bound->share).text);
        cell->bar = bound->share;
        if (!bound->alternative && (bound->exceeded || bound->cause == verdict->cause))
            cell->tone = TONE_WARNING;
        table_put(table, "FROM", COLUMN_WRAP | COLUMN_OPTIONAL, bound->basis);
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
