// What contention recorded, against the clock.
#include "base/text.h"
#include "model/episode.h"
#include "report/html/plot.h"
#include "report/html/sections.h"
#include "report/views/contention_text.h"

struct drawing {
    struct sheet *sheet;
    const struct result *result;
    const struct timeline *timeline;
    const struct track *track; // NULL for the machine as a whole
    struct plot plot;
};

static void begin(struct drawing *drawing, const char *title, enum quantity quantity)
{
    const double start = drawing->timeline->started_at;
    drawing->plot = (struct plot){{start > 0 ? "Time, UTC" : "Time", QUANTITY_SECONDS,
                                   .utc_start = fmax(start, 0), .tight = true},
                                  {title, quantity},
                                  .steps = true};
}

static void add(struct drawing *drawing, const char *name, const struct number_list *column)
{
    plot_column(&drawing->plot, name, &drawing->timeline->end_seconds, column);
}

static bool concerns(const struct drawing *drawing, const struct verdict *verdict)
{
    const struct track *track = drawing->track;
    if (!verdict->episode || !known(verdict->episode->start_seconds + verdict->episode->seconds) ||
        (drawing->result->timelines.count > 1 &&
         !text_equal(verdict->host, drawing->timeline->host)))
        return false;
    if (!track)
        return true;
    return track->target ? text_equal(verdict->subject, track->target)
                         : verdict->episode->probe == track->probe;
}

// The colour gives an episode's cause, so its name is the culprit's where there is one.
static void shade_episodes(struct drawing *drawing)
{
    FOR_EACH (verdict, drawing->result->verdicts) {
        if (!concerns(drawing, verdict))
            continue;
        const struct episode *episode = verdict->episode;
        const char *culprit =
            verdict->suspects.count > 0 ? verdict->suspects.items[0]->command : episode->rule;
        const char *cause = cause_names[verdict->cause ? verdict->cause : CAUSE_UNKNOWN];
        LIST_PUSH(drawing->plot.bands,
                  {episode->start_seconds, episode->start_seconds + episode->seconds,
                   text_copy(culprit ? culprit : cause), cause});
    }
}

static void finish(struct drawing *drawing, const char *place, const char *what,
                   const char *caption)
{
    const char *host = drawing->result->timelines.count > 1 ? drawing->timeline->host : NULL;
    char *title = text_format("%s%s%s%s%s", host ? host : "", host ? ", " : "", place ? place : "",
                              place ? ": " : "", what);
    shade_episodes(drawing);
    plot_draw(drawing->sheet, &drawing->plot, title, caption);
    free(title);
}

static void draw_latency(struct drawing *drawing)
{
    const struct track *track = drawing->track;
    begin(drawing, "Latency", QUANTITY_NS);
    drawing->plot.y.spacing = SPACING_DECADES;
    drawing->plot.wide = track->probe != PROBE_WAKE_UP;
    drawing->plot.level = (struct level){track->quiet_ns, "Quiet level"};
    add(drawing, track->probe && track->probe != PROBE_WAKE_UP ? "probe's median" : "mean",
        track->probe ? &track->typical_ns : &track->wait_ns);
    add(drawing, "probe's worst", &track->worst_ns);
    if (track_is_disk(track))
        add(drawing, "victim's mean", &track->victim_wait_ns);
    char *serials = text_join(&track->serials, ", ");
    char *caption = text_format("%s%s%s", track->device ? track->device : "",
                                *serials ? ", serial " : "", serials);
    char *what =
        text_format("%s latency", track->probe ? probe_kind_names[track->probe] : "request");
    finish(drawing, track->target, what, *caption ? caption : NULL);
    free(what);
    free(caption);
    free(serials);
}

static void draw_traffic(struct drawing *drawing, const char *place, enum quantity quantity)
{
    begin(drawing, "Throughput", quantity);
    add(drawing, "all", &drawing->track->bytes_per_second);
    add(drawing, "the victim", &drawing->track->victim_bytes_per_second);
    if (timeline_has_victim(drawing->timeline))
        add(drawing, "others", &drawing->track->other_bytes_per_second);
    finish(drawing, place, "traffic", NULL);
}

static void draw_device(struct drawing *drawing)
{
    const struct track *track = drawing->track;
    begin(drawing, "Requests", QUANTITY_IOPS);
    if (track->reads_per_second.count == 0)
        add(drawing, "all", &track->ops_per_second);
    add(drawing, "reads", &track->reads_per_second);
    add(drawing, "writes", &track->writes_per_second);
    add(drawing, "flushes", &track->flushes_per_second);
    add(drawing, "discards", &track->discards_per_second);
    finish(drawing, track->device, "IOPS", NULL);

    begin(drawing, "In flight", QUANTITY_ABSENT);
    add(drawing, "requests", &track->queue);
    finish(drawing, track->device, "queue", NULL);
    draw_traffic(drawing, track->device, QUANTITY_BYTE_RATE);
}

static void draw_machine(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    begin(drawing, "Share", QUANTITY_SHARE);
    axis_include(&drawing->plot.y, 1);
    add(drawing, "CPUs busy", &timeline->cpu_busy_share);
    add(drawing, "stolen", &timeline->steal_share);
    add(drawing, "victim waiting", &timeline->victim_wait_share);
    FOR_EACH (throttle, timeline->throttles)
        add(drawing, throttle->limit.rule ? throttle->limit.rule : "cgroup limit",
            &throttle->share);
    finish(drawing, NULL, "CPUs and cgroup limits", NULL);

    bool evicted = false;
    FOR_EACH (verdict, drawing->result->verdicts)
        evicted |= verdict->cause == CAUSE_MEMORY;
    if (!evicted)
        return;
    begin(drawing, "Throughput", QUANTITY_BYTE_RATE);
    add(drawing, "through read calls", &timeline->victim_call_bytes_per_second);
    add(drawing, "read again after eviction", &timeline->victim_reread_bytes_per_second);
    finish(drawing, NULL, "The victim's reads", NULL);
}

void section_timelines(struct sheet *sheet, const struct result *result)
{
    FOR_EACH (timeline, result->timelines)
        FOR_EACH (track, timeline->tracks)
            if (track->probe != PROBE_WAKE_UP)
                draw_latency(&(struct drawing){sheet, result, timeline, track});
    FOR_EACH (timeline, result->timelines) {
        FOR_EACH (track, timeline->tracks) {
            struct drawing drawing = {sheet, result, timeline, track};
            if (track->probe == PROBE_WAKE_UP)
                draw_latency(&drawing);
            else if (track->probe == PROBE_ROUND_TRIP)
                draw_traffic(&drawing, "Network", QUANTITY_BIT_RATE);
            else if (timeline_leads_device(timeline, track))
                draw_device(&drawing);
        }
        draw_machine(&(struct drawing){sheet, result, timeline});
    }
}
