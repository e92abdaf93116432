#include "report/views/contention_text.h"

#include "base/text.h"
#include "model/episode.h"

#include <stdio.h>
#include <time.h>

// The tallest bar is at least this many times the quiet level, so that noise stays low.
#define MIN_RANGE 16.0

struct label timeline_clock(double moment, const char *format)
{
    struct label label = {"-"};
    struct tm utc;
    if (moment >= 0 && moment < LATEST_MOMENT) {
        const time_t whole = (time_t)moment;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(label.text, sizeof label.text, format, gmtime_r(&whole, &utc));
#pragma GCC diagnostic pop
    }
    return label;
}

char *timeline_track_name(const struct track *track)
{
    return text_format(
        "%s%s%s%s", probe_kind_names[track->probe], track->behind_cache ? "+write" : "",
        track->probe && track->target ? " " : "", track->target ? track->target : "");
}

char *timeline_sparkline(const struct timeline *timeline, const struct track *track,
                         struct stretch stretch, size_t width)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t levels = COUNT_OF(bars);
    const double top = (double)levels - 1;
    const double floor_ns = fmax(track->quiet_ns, 100e3);
    const double range = fmax(timeline_max(&track->typical_ns, stretch) / floor_ns, MIN_RANGE);
    const double start = timeline_start_of(timeline, stretch.first);
    const size_t parts = MIN(width, stretch.end - stretch.first);
    const double step = timeline_seconds(timeline, stretch) / (double)parts;
    char *line = text_format("%s", "");
    for (size_t part = 0, first = stretch.first; part < parts; part++) {
        // A sample belongs to the parts that its middle half touches.
        const double margin = fmin(step, timeline->interval_seconds) / 4;
        const double from = start + (double)part * step;
        while (first + 1 < stretch.end && timeline_start_of(timeline, first + 1) <= from + margin)
            first++;
        size_t end = first + 1;
        while (end < stretch.end && timeline_start_of(timeline, end) < from + step - margin)
            end++;
        const double slowest = timeline_max(&track->typical_ns, (struct stretch){first, end});
        const double height = fmin(fmax(top * log(slowest / floor_ns) / log(range), 0), top);
        text_append(&line, "%s", known(slowest) ? bars[lround(height)] : " ");
    }
    return line;
}

char *timeline_heaviest_text(const struct timeline *timeline, const char *device,
                             struct stretch stretch)
{
    const struct actor *actor = timeline_heaviest(timeline, device, stretch);
    if (!actor)
        return NULL;
    const struct io_load total = timeline_amount(timeline, actor, stretch);
    struct io_load load = {0};
    io_load_add(&load, &total, 1 / timeline_seconds(timeline, stretch));
    char *text = actor_name(actor);
    if (!device)
        text_append(&text, " %s CPU", format_percent(load.bytes).text);
    else if (text_equal(device, DEVICE_NETWORK))
        text_append(&text, " %s", format_bit_rate(load.bytes).text);
    else if (load.discards > load.reads + load.writes)
        text_append(&text, " %s discards/s", format_count(ceil(load.discards)).text);
    else if (load.reads + load.writes >= 1)
        text_append(&text, " %s", format_iops(round(load.reads + load.writes)).text);
    else
        text_append(&text, " %s", format_byte_rate(load.bytes).text);
    return text;
}

struct label timeline_count(const struct timeline *timeline, const struct number_list *column,
                            struct stretch stretch)
{
    return format_count(round(timeline_mean(timeline, column, stretch)));
}

const struct device_column device_columns[DEVICE_FIGURES] = {
    {"READS", "READS", 9},       {"WRITES", "WRITES", 9}, {"IOPS", "IOPS", 6},
    {"AWAIT", "AWAIT", 8},       {"QUEUE", "QUEUE", 5},   {"FLUSH/s", "FLUSH", 5},
    {"DISCARD/s", "DISCARD", 7},
};

struct device_figures timeline_device_figures(const struct timeline *timeline,
                                              const struct track *track, struct stretch stretch)
{
    // A stack's members count parity and mirrors too, and older results have only those.
    const double top = timeline_mean(timeline, &track->reads_per_second, stretch) +
                       timeline_mean(timeline, &track->writes_per_second, stretch);
    const double in_flight = timeline_mean(timeline, &track->queue, stretch);
    struct label queue = {"-"};
    if (known(in_flight))
        snprintf(queue.text, sizeof queue.text, "%.1f", in_flight);
    return (struct device_figures){{
        format_byte_rate(round(timeline_mean(timeline, &track->read_bytes_per_second, stretch))),
        format_byte_rate(round(timeline_mean(timeline, &track->write_bytes_per_second, stretch))),
        known(top) ? format_count(round(top))
                   : timeline_count(timeline, &track->ops_per_second, stretch),
        format_ns(timeline_mean(timeline, &track->wait_ns, stretch)),
        queue,
        timeline_count(timeline, &track->flushes_per_second, stretch),
        timeline_count(timeline, &track->discards_per_second, stretch),
    }};
}

bool timeline_leads_device(const struct timeline *timeline, const struct track *track)
{
    FOR_EACH (other, timeline->tracks)
        if (track_is_disk(other) && text_equal(other->device, track->device))
            return other == track && track->device && track->queue.count > 0;
    return false;
}

void timeline_device_table(struct page *page, const struct timeline *timeline,
                           struct stretch stretch)
{
    struct table *table = page_table(page);
    FOR_EACH (track, timeline->tracks) {
        if (!timeline_leads_device(timeline, track))
            continue;
        const struct device_figures figures = timeline_device_figures(timeline, track, stretch);
        table_put(table, "DEVICE", COLUMN_LEFT, track->device);
        for (size_t i = 0; i < DEVICE_FIGURES; i++)
            table_put(table, device_columns[i].title, COLUMN_RIGHT | COLUMN_OPTIONAL,
                      figures.of[i].text);
        table_take(table, "HEAVIEST", COLUMN_WRAP | COLUMN_OPTIONAL,
                   timeline_heaviest_text(timeline, track->device, stretch));
    }
}

static void add_culprit(struct table *table, const struct verdict *verdict)
{
    if (verdict->suspects.count == 0) {
        table_text(table, verdict->episode->rule);
        return;
    }
    const struct suspect *first = verdict->suspects.items[0];
    char *name = suspect_name(first);
    table_cell(table, "%s, %s", name, format_percent(first->share).text);
    free(name);
}

void timeline_episode_table(struct page *page, struct verdict *const *verdicts, size_t count)
{
    double earliest = NAN;
    double latest = NAN;
    for (size_t i = 0; i < count; i++) {
        earliest = fmin(earliest, verdicts[i]->episode ? verdicts[i]->episode->started_at : NAN);
        latest = fmax(latest, verdicts[i]->episode ? verdicts[i]->episode->started_at : NAN);
    }
    const bool one_day = floor(earliest / 86400) == floor(latest / 86400);
    struct table *table = page_table(page);
    for (size_t i = 0; i < count; i++) {
        const struct verdict *verdict = verdicts[i];
        const struct episode *episode = verdict->episode;
        if (!episode)
            continue;
        table_put(table, "HOST", COLUMN_OPTIONAL, verdict->host);
        table_put(table, "START, UTC", COLUMN_LEFT,
                  timeline_clock(episode->started_at, one_day ? "%T" : "%m-%d %T").text);
        table_cell(in_column(table, "LENGTH", COLUMN_RIGHT), "%s%s",
                   format_seconds(episode->seconds).text,
                   episode->to_end || episode->from_start ? "+" : "");
        table_cell(in_column(table, "SLOWER", COLUMN_RIGHT | COLUMN_OPTIONAL), "%s%s",
                   format_number(episode->slowdown).text, known(episode->slowdown) ? "x" : "");
        table_put(table, "WHERE", COLUMN_WRAP, verdict->subject);
        table_put(table, "CAUSE", COLUMN_LEFT, cause_names[verdict->cause])->tone =
            verdict->cause == CAUSE_NONE ? TONE_PLAIN : TONE_WARNING;
        add_culprit(in_column(table, "WHO", COLUMN_WRAP | COLUMN_OPTIONAL), verdict);
        table_put(table, "EVERY", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
                  format_seconds(episode->period_seconds).text);
    }
}
