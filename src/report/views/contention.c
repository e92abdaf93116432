#include "base/text.h"
#include "model/episode.h"
#include "model/pairing.h"
#include "report/views.h"
#include "report/views/contention_text.h"

#define MAX_ROWS 20
#define SPARKLINE_WIDTH 24

static void view_probes(struct page *page, const struct result *result,
                        const struct timeline *timeline)
{
    const struct stretch whole = timeline_whole(timeline);
    char *line = text_format("%s%s%s from %s UTC", timeline->host ? timeline->host : "",
                             timeline->host ? ": " : "",
                             format_seconds(timeline_seconds(timeline, whole)).text,
                             timeline_clock(timeline->started_at, "%F %T").text);
    if (timeline->victim_pid >= 0)
        text_append(&line, ", for %s (pid %d) and its children",
                    timeline->victim_command ? timeline->victim_command : "?",
                    timeline->victim_pid);
    if (timeline->victim_cgroup)
        text_append(&line, ", for cgroup %s", timeline->victim_cgroup);
    text_append(&line, "%s", timeline->traced ? ", traced" : "");
    page_add(page, BLOCK_HEADING, "%s", line);
    free(line);

    struct table *table = page_table(page);
    FOR_EACH (track, timeline->tracks) {
        if (!track->probe)
            continue;
        const struct measurement *measurement = result_measurement(result, track->measurement);
        char *name = timeline_track_name(track);
        char *sparkline = timeline_sparkline(timeline, track, whole, SPARKLINE_WIDTH);
        table_text(in_column(table, "PROBE", COLUMN_WRAP), name);
        table_text(in_column(table, "DEVICE", COLUMN_WRAP | COLUMN_OPTIONAL | COLUMN_MINOR),
                   track->device);
        table_text(in_column(table, "QUIET", COLUMN_RIGHT), format_ns(track->quiet_ns).text);
        table_text(in_column(table, "p50", COLUMN_RIGHT | COLUMN_MINOR),
                   format_ns(measurement ? measurement->latency_ns.p50 : NAN).text);
        table_text(in_column(table, "p99", COLUMN_RIGHT),
                   format_ns(measurement ? measurement->latency_ns.p99 : NAN).text);
        table_text(in_column(table, "WORST", COLUMN_RIGHT),
                   format_ns(measurement ? measurement->latency_ns.max : NAN).text);
        table_text(in_column(table, "OVER TIME", COLUMN_LEFT), sparkline);
        free(name);
        free(sparkline);
    }
    timeline_device_table(page, timeline, whole);
}

static void view_episodes(struct page *page, const struct result *result)
{
    struct verdict_list picked = {0};
    const size_t total = timeline_pick_episodes(result, CAUSE_ABSENT, MAX_ROWS, &picked);
    timeline_episode_table(page, picked.items, picked.count);
    if (total > picked.count)
        page_add(page, BLOCK_TEXT, "These are the longest of %zu episodes; the JSON has them all.",
                 total);
    free(picked.items);
}

static void view_answer(struct page *page, const struct verdict *verdict)
{
    page_break(page);
    page_add(page, BLOCK_ANSWER, "%s%sCause: %s%s%s%s. %s", verdict->host ? verdict->host : "",
             verdict->host ? ": " : "",
             cause_names[verdict->cause ? verdict->cause : CAUSE_UNKNOWN],
             verdict->confidence ? " (" : "", confidence_names[verdict->confidence],
             verdict->confidence ? ")" : "", verdict->summary ? verdict->summary : "");
    FOR_EACH (evidence, verdict->evidence)
        page_note(page, TONE_PLAIN, "%s", evidence);
    FOR_EACH (advice, verdict->advice)
        page_add(page, BLOCK_TEXT, "Next: %s", advice);
    page_break(page);
}

// What holds for the pair as a whole stands in its first side's row.
static void add_side(struct table *table, const struct pairing *pairing, bool first)
{
    const struct pairing_side *side = first ? &pairing->first : &pairing->second;
    table_text(in_column(table, "HOST", COLUMN_OPTIONAL), first ? pairing->host : "");
    table_cell(in_column(table, "PAIR", COLUMN_WRAP), "%s%s", first ? "" : "+ ",
               side->name ? side->name : "?");
    table_text(in_column(table, "LOAD", COLUMN_LEFT), side->test);
    table_text(in_column(table, "ALONE", COLUMN_RIGHT),
               format_byte_rate(side->alone_bytes_per_second).text);
    table_text(in_column(table, "PAIRED", COLUMN_RIGHT),
               format_byte_rate(side->together_bytes_per_second).text);
    table_text(in_column(table, "LOSS", COLUMN_RIGHT),
               format_percent(side->loss < 0 ? 0 : side->loss).text);
    table_text(in_column(table, "JOINT", COLUMN_RIGHT | COLUMN_MINOR),
               first ? format_byte_rate(pairing->joint_bytes_per_second).text : "");
    struct cell *verdict = table_text(in_column(table, "VERDICT", COLUMN_LEFT),
                                      first ? sharing_names[pairing->sharing] : "");
    verdict->tone = pairing->sharing == SHARING_CHANNEL ? TONE_WARNING : TONE_PLAIN;
}

static void view_pairings(struct page *page, const struct result *result)
{
    page_add(page, BLOCK_HEADING, "Under full load, alone and in pairs");
    struct table *table = page_table(page);
    FOR_EACH (pairing, result->pairings) {
        add_side(table, pairing, true);
        add_side(table, pairing, false);
    }
}

void view_contention(struct page *page, const struct result *result)
{
    FOR_EACH (timeline, result->timelines)
        view_probes(page, result, timeline);
    if (result->pairings.count > 0)
        view_pairings(page, result);
    view_episodes(page, result);
    FOR_EACH (verdict, result->verdicts)
        if (!verdict->episode)
            view_answer(page, verdict);
    timeline_ticket(page, result);
}
