#include "report/views/contention_live.h"

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "report/views.h"
#include "report/views/contention_text.h"

#define SPARKLINE_WIDTH 20
#define SPARKLINE_SECONDS 60.0
#define LATEST_EPISODES 5

static double end_moment(const struct timeline *timeline)
{
    return timeline->started_at + timeline_start_of(timeline, timeline->end_seconds.count);
}

static struct label share_in(const struct timeline *timeline, const struct number_list *column,
                             struct stretch stretch)
{
    const double share = timeline_mean(timeline, column, stretch);
    return format_whole_percent(share > 1 ? 1 : share);
}

// The fullest cgroup rule, or NAN.
static double throttle_share(const struct timeline *timeline, struct stretch stretch)
{
    double fullest = NAN;
    FOR_EACH (throttle, timeline->throttles)
        fullest = fmax(fullest, timeline_mean(timeline, &throttle->share, stretch));
    return fullest;
}

static void screen_tracks(struct page *page, const struct timeline *timeline, struct stretch now)
{
    struct table *table = page_table(page);
    FOR_EACH (track, timeline->tracks) {
        if (!track->probe)
            continue;
        const double typical = timeline_mean(timeline, &track->typical_ns, now);
        table_take(table, "PROBE", COLUMN_WRAP, timeline_track_name(track));
        table_put(table, " LATENCY", COLUMN_RIGHT, format_ns(typical).text)->tone =
            typical >= SLOW_RATIO * track->quiet_ns + MIN_DELAY_NS ? TONE_WARNING : TONE_PLAIN;
        table_put(table, "   WORST", COLUMN_RIGHT,
                  format_ns(timeline_max(&track->worst_ns, now)).text);
        table_take(table, "LAST MINUTE         ", COLUMN_LEFT,
                   timeline_sparkline(timeline, track, timeline_last(timeline, SPARKLINE_SECONDS),
                                      SPARKLINE_WIDTH));
        table_put(table, "  VICTIM", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_ns(timeline_mean(timeline, &track->victim_wait_ns, now)).text);
    }
}

static void screen_heaviest(struct page *page, const struct timeline *timeline, struct stretch now)
{
    char *on_cpus = timeline_heaviest_text(timeline, NULL, now);
    char *on_link = timeline_heaviest_text(timeline, DEVICE_NETWORK, now);
    page_add(page, BLOCK_TEXT, "Heaviest on the CPUs: %s%s%s", on_cpus ? on_cpus : "-",
             on_link ? "; on the network: " : "", on_link ? on_link : "");
    free(on_cpus);
    free(on_link);
}

static void screen_machine(struct page *page, const struct timeline *timeline, struct stretch now)
{
    const struct {
        const char *title;
        struct label value;
    } figures[] = {
        {"CPU", share_in(timeline, &timeline->cpu_busy_share, now)},
        {"STEAL", share_in(timeline, &timeline->steal_share, now)},
        {"VICTIM WAIT", share_in(timeline, &timeline->victim_wait_share, now)},
        {"THROTTLE", format_percent(throttle_share(timeline, now))},
        {"PRESSURE: CPU", share_in(timeline, &timeline->cpu_pressure, now)},
        {" I/O", share_in(timeline, &timeline->io_pressure, now)},
        {"MEMORY", share_in(timeline, &timeline->memory_pressure, now)},
        {"RETRANSMITS",
         format_per_second(timeline_mean(timeline, &timeline->retransmits_per_second, now))},
    };
    struct table *table = page_table(page);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_column(table, figures[i].title, COLUMN_RIGHT | COLUMN_OPTIONAL);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_text(table, figures[i].value.text);
}

void timeline_screen(struct page *page, const struct timeline *timeline, double seconds,
                     const struct result *so_far)
{
    const struct stretch now = timeline_last(timeline, seconds);
    page_add(page, BLOCK_HEADING, "%s UTC, %s recorded. Ctrl-C ends it and gives the answer.",
             timeline_clock(end_moment(timeline), "%T").text,
             format_seconds(round(timeline_start_of(timeline, now.end))).text);
    screen_tracks(page, timeline, now);
    timeline_device_table(page, timeline, now);
    screen_machine(page, timeline, now);
    screen_heaviest(page, timeline, now);
    const size_t count = so_far->verdicts.count;
    const size_t shown = MIN(count, LATEST_EPISODES);
    if (count > 1)
        timeline_episode_table(page, so_far->verdicts.items + count - shown, shown);
    else
        page_add(page, BLOCK_TEXT, "No episodes so far.");
}

static bool is_passive(const struct timeline *timeline)
{
    return timeline->tracks.count > 0 && !timeline->tracks.items[0]->probe;
}

static void append_device_titles(char **titles)
{
    for (size_t i = 0; i < DEVICE_FIGURES; i++)
        text_append(titles, " %*s", device_columns[i].log_width, device_columns[i].log_title);
}

static void put_line(FILE *stream, char *line)
{
    char *printable = text_as_printable(line);
    fprintf(stream, "%s\n", printable);
    free(printable);
    free(line);
}

void timeline_log_heading(FILE *stream, const struct timeline *timeline)
{
    char *legend = text_format("# %s UTC", timeline_clock(end_moment(timeline), "%F").text);
    char *titles = text_format("%-8s", "TIME");
    size_t number = 0;
    FOR_EACH (track, timeline->tracks) {
        if (track->probe == PROBE_WAKE_UP)
            text_append(&titles, " %8s", "WAKE-UP");
        if (track->probe == PROBE_WAKE_UP || !track->probe)
            continue;
        char *name = timeline_track_name(track);
        text_append(&legend, "; P%zu is %s", ++number, name);
        text_append(&titles, " %*s%zu %8s", number < 10 ? 7 : 6, "P", number, "WORST");
        if (track->probe == PROBE_READ)
            append_device_titles(&titles);
        else if (track->probe == PROBE_ROUND_TRIP)
            text_append(&titles, " %6s", "RESENT");
        free(name);
    }
    if (is_passive(timeline)) {
        text_append(&titles, " %-10s", "DEVICE");
        append_device_titles(&titles);
    } else {
        text_append(&titles, " %4s %4s %5s %5s", "CPU", "WAIT", "STEAL", "LIMIT");
    }
    text_append(&titles, " HEAVIEST");
    put_line(stream, legend);
    put_line(stream, titles);
}

static void append_device(char **line, const struct timeline *timeline, const struct track *track,
                          struct stretch now)
{
    const struct device_figures figures = timeline_device_figures(timeline, track, now);
    for (size_t i = 0; i < DEVICE_FIGURES; i++)
        text_append(line, " %*s", device_columns[i].log_width, figures.of[i].text);
}

static void end_line(FILE *stream, char *line, char *heaviest)
{
    text_append(&line, " %s", heaviest ? heaviest : "-");
    free(heaviest);
    put_line(stream, line);
}

static void log_devices(FILE *stream, const struct timeline *timeline, struct stretch now)
{
    FOR_EACH (track, timeline->tracks) {
        if (!timeline_leads_device(timeline, track))
            continue;
        char *line =
            text_format("%s %-10s", timeline_clock(end_moment(timeline), "%T").text, track->device);
        append_device(&line, timeline, track, now);
        end_line(stream, line, timeline_heaviest_text(timeline, track->device, now));
    }
}

static void log_probes(FILE *stream, const struct timeline *timeline, struct stretch now)
{
    char *line = text_copy(timeline_clock(end_moment(timeline), "%T").text);
    char *heaviest = NULL;
    FOR_EACH (track, timeline->tracks) {
        text_append(&line, " %8s",
                    format_ns(timeline_mean(timeline, &track->typical_ns, now)).text);
        if (track->probe != PROBE_WAKE_UP)
            text_append(&line, " %8s", format_ns(timeline_max(&track->worst_ns, now)).text);
        if (track->probe == PROBE_READ)
            append_device(&line, timeline, track, now);
        else if (track->probe == PROBE_ROUND_TRIP)
            text_append(&line, " %6s",
                        timeline_count(timeline, &timeline->retransmits_per_second, now).text);
        // The disks come first, and the CPUs last.
        if (!heaviest)
            heaviest = timeline_heaviest_text(timeline, track_resource(track), now);
    }
    const struct number_list *waiting =
        timeline_has_victim(timeline) ? &timeline->victim_wait_share : &timeline->cpu_pressure;
    text_append(&line, " %4s %4s %5s %5s", share_in(timeline, &timeline->cpu_busy_share, now).text,
                share_in(timeline, waiting, now).text,
                share_in(timeline, &timeline->steal_share, now).text,
                format_whole_percent(throttle_share(timeline, now)).text);
    end_line(stream, line, heaviest);
}

void timeline_log_line(FILE *stream, const struct timeline *timeline, double seconds)
{
    (is_passive(timeline) ? log_devices : log_probes)(stream, timeline,
                                                      timeline_last(timeline, seconds));
}
