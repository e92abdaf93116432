#include "report/views/contention_text.h"

#include "base/text.h"
#include "model/episode.h"

#include <time.h>

#define LATEST_MOMENT 1e11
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
    return text_format("%s%s%s", probe_kind_names[track->probe], track->target ? " " : "",
                       track->target ? track->target : "");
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

const struct actor *timeline_busiest(const struct timeline *timeline, const char *device,
                                     struct stretch stretch, double *rate)
{
    const struct actor *busiest = NULL;
    *rate = 0;
    FOR_EACH (actor, timeline->actors) {
        if (!text_equal(actor->device, device))
            continue;
        const double own =
            timeline_amount(timeline, actor, stretch) / timeline_seconds(timeline, stretch);
        if (own > *rate) {
            *rate = own;
            busiest = actor;
        }
    }
    return busiest;
}

char *timeline_actor_name(int pid, const char *command, const char *cgroup)
{
    if (pid < 0)
        return text_format("cgroup %s", cgroup ? cgroup : "?");
    return text_format("%s (%d)", command ? command : "?", pid);
}

double timeline_throttle_share(const struct timeline *timeline, struct stretch stretch)
{
    double fullest = NAN;
    FOR_EACH (throttle, timeline->throttles)
        fullest = fmax(fullest, timeline_mean(timeline, &throttle->share, stretch));
    return fullest;
}

static void add_culprit(struct table *table, const struct verdict *verdict)
{
    if (verdict->suspects.count == 0) {
        table_text(table, verdict->episode->rule);
        return;
    }
    const struct suspect *first = verdict->suspects.items[0];
    char *name = timeline_actor_name(first->pid, first->command, first->cgroup);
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
        table_text(in_column(table, "HOST", COLUMN_OPTIONAL), verdict->host);
        table_text(in_column(table, "START, UTC", COLUMN_LEFT),
                   timeline_clock(episode->started_at, one_day ? "%T" : "%m-%d %T").text);
        table_cell(in_column(table, "LENGTH", COLUMN_RIGHT), "%s%s",
                   format_seconds(episode->seconds).text,
                   episode->to_end || episode->from_start ? "+" : "");
        table_cell(in_column(table, "SLOWER", COLUMN_RIGHT | COLUMN_OPTIONAL), "%s%s",
                   format_number(episode->slowdown).text, known(episode->slowdown) ? "x" : "");
        table_text(in_column(table, "WHERE", COLUMN_WRAP), verdict->subject);
        table_text(in_column(table, "CAUSE", COLUMN_LEFT), cause_names[verdict->cause])->tone =
            verdict->cause == CAUSE_NONE ? TONE_PLAIN : TONE_WARNING;
        add_culprit(in_column(table, "WHO", COLUMN_WRAP | COLUMN_OPTIONAL), verdict);
        table_text(in_column(table, "EVERY", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR),
                   format_seconds(episode->period_seconds).text);
    }
}
