#include "report/views/contention_live.h"

#include "base/text.h"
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
    return format_percent(share > 1 ? 1 : round(share * 100) / 100);
}

static struct label queue_in(const struct timeline *timeline, const struct track *track,
                             struct stretch stretch)
{
    const double queue = timeline_mean(timeline, &track->queue, stretch);
    struct label label = {"-"};
    if (known(queue))
        snprintf(label.text, sizeof label.text, "%.1f", queue);
    return label;
}

static void screen_tracks(struct page *page, const struct timeline *timeline, struct stretch now)
{
    struct table *table = page_table(page);
    FOR_EACH (track, timeline->tracks) {
        const double typical = timeline_mean(timeline, &track->typical_ns, now);
        char *name = timeline_track_name(track);
        char *sparkline = timeline_sparkline(
            timeline, track, timeline_last(timeline, SPARKLINE_SECONDS), SPARKLINE_WIDTH);
        table_text(in_column(table, "PROBE", COLUMN_WRAP), name);
        table_text(in_column(table, " LATENCY", COLUMN_RIGHT), format_ns(typical).text)->tone =
            typical >= 2 * track->quiet_ns + 200e3 ? TONE_WARNING : TONE_PLAIN;
        table_text(in_column(table, "   WORST", COLUMN_RIGHT),
                   format_ns(timeline_max(&track->worst_ns, now)).text);
        table_text(in_column(table, "LAST MINUTE         ", COLUMN_LEFT), sparkline);
        table_text(in_column(table, "  TRAFFIC", COLUMN_RIGHT | COLUMN_OPTIONAL),
                   format_byte_rate(timeline_mean(timeline, &track->bytes_per_second, now)).text);
        table_text(in_column(table, "QUEUE", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR),
                   queue_in(timeline, track, now).text);
        table_text(in_column(table, "DISK WAIT", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR),
                   format_ns(timeline_mean(timeline, &track->wait_ns, now)).text);
        free(name);
        free(sparkline);
    }
}

// The busiest on a device, or on the CPUs for NULL; NULL if nobody is.
static char *busiest_on(const struct timeline *timeline, const char *device, struct stretch now)
{
    double rate = 0;
    const struct actor *actor = timeline_busiest(timeline, device, now, &rate);
    if (!actor)
        return NULL;
    char *text = timeline_actor_name(actor->pid, actor->command, actor->cgroup);
    text_append(&text, " %s%s", device ? format_byte_rate(rate).text : format_percent(rate).text,
                device ? "" : " CPU");
    return text;
}

static void screen_busiest(struct page *page, const struct timeline *timeline, struct stretch now)
{
    struct text_list shown = {0};
    FOR_EACH (track, timeline->tracks) {
        const bool cpus = track->probe == PROBE_WAKE_UP;
        const char *where = cpus ? "the CPUs" : track->device;
        if (!where || text_list_has(&shown, where))
            continue;
        text_list_add(&shown, where);
        char *busiest = busiest_on(timeline, track->device, now);
        page_add(page, BLOCK_TEXT, "Busiest on %s: %s", where, busiest ? busiest : "-");
        free(busiest);
    }
    text_list_free(&shown);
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
        {"THROTTLE", format_percent(timeline_throttle_share(timeline, now))},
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
    screen_machine(page, timeline, now);
    screen_busiest(page, timeline, now);
    const size_t count = so_far->verdicts.count;
    const size_t shown = MIN(count, LATEST_EPISODES);
    if (count > 1)
        timeline_episode_table(page, so_far->verdicts.items + count - shown, shown);
    else
        page_add(page, BLOCK_TEXT, "No episodes so far.");
}

static bool has_disk(const struct track *track)
{
    return track->probe == PROBE_READ;
}

void timeline_log_heading(FILE *stream, const struct timeline *timeline)
{
    char *legend = text_format("# %s UTC", timeline_clock(end_moment(timeline), "%F").text);
    char *titles = text_format("%-8s", "TIME");
    size_t number = 0;
    FOR_EACH (track, timeline->tracks) {
        if (track->probe == PROBE_WAKE_UP) {
            text_append(&titles, " %8s", "WAKE-UP");
            continue;
        }
        char *name = timeline_track_name(track);
        text_append(&legend, "; P%zu is %s", ++number, name);
        text_append(&titles, " %*s%zu %8s", number < 10 ? 7 : 6, "P", number, "WORST");
        if (has_disk(track))
            text_append(&titles, " %5s %9s", "QUEUE", "TRAFFIC");
        else if (track->probe == PROBE_ROUND_TRIP)
            text_append(&titles, " %6s", "RESENT");
        free(name);
    }
    char *printable = text_as_printable(legend);
    fprintf(stream, "%s\n%s %4s %4s %5s %5s BUSIEST\n", printable, titles, "CPU", "WAIT", "STEAL",
            "LIMIT");
    free(printable);
    free(legend);
    free(titles);
}

static void log_track(FILE *stream, const struct timeline *timeline, const struct track *track,
                      struct stretch now)
{
    fprintf(stream, " %8s", format_ns(timeline_mean(timeline, &track->typical_ns, now)).text);
    if (track->probe != PROBE_WAKE_UP)
        fprintf(stream, " %8s", format_ns(timeline_max(&track->worst_ns, now)).text);
    if (has_disk(track))
        fprintf(stream, " %5s %9s", queue_in(timeline, track, now).text,
                format_byte_rate(timeline_mean(timeline, &track->bytes_per_second, now)).text);
    else if (track->probe == PROBE_ROUND_TRIP)
        fprintf(stream, " %6s",
                format_count(round(timeline_mean(timeline, &timeline->retransmits_per_second, now)))
                    .text);
}

void timeline_log_line(FILE *stream, const struct timeline *timeline, double seconds)
{
    const struct stretch now = timeline_last(timeline, seconds);
    fputs(timeline_clock(end_moment(timeline), "%T").text, stream);
    const struct actor *busiest = NULL;
    double most = 0;
    FOR_EACH (track, timeline->tracks) {
        log_track(stream, timeline, track, now);
        double rate = 0;
        const struct actor *actor = timeline_busiest(timeline, track->device, now, &rate);
        // Any use of a disk, in bytes, outweighs the use of CPUs.
        busiest = rate > most ? actor : busiest;
        most = fmax(most, rate);
    }
    const struct number_list *waiting =
        timeline_has_victim(timeline) ? &timeline->victim_wait_share : &timeline->cpu_pressure;
    char *name = busiest ? timeline_actor_name(busiest->pid, busiest->command, busiest->cgroup)
                         : text_copy("-");
    char *printable = text_as_printable(name);
    fprintf(
        stream, " %4s %4s %5s %5s %s\n", share_in(timeline, &timeline->cpu_busy_share, now).text,
        share_in(timeline, waiting, now).text, share_in(timeline, &timeline->steal_share, now).text,
        format_percent(round(timeline_throttle_share(timeline, now) * 100) / 100).text, printable);
    free(printable);
    free(name);
}
