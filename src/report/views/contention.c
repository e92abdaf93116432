#include "base/text.h"
#include "model/episode.h"
#include "model/pairing.h"
#include "report/views.h"
#include "report/views/contention_text.h"

#define MAX_ROWS 20
#define SPARKLINE_WIDTH 24
#define MAX_IN_TICKET 5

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
        table_take(table, "PROBE", COLUMN_WRAP, timeline_track_name(track));
        table_put(table, "DEVICE", COLUMN_WRAP | COLUMN_OPTIONAL | COLUMN_MINOR, track->device);
        table_put(table, "QUIET", COLUMN_RIGHT, format_ns(track->quiet_ns).text);
        table_put(table, "p50", COLUMN_RIGHT | COLUMN_MINOR,
                  format_ns(measurement ? measurement->latency_ns.p50 : NAN).text);
        table_put(table, "p99", COLUMN_RIGHT,
                  format_ns(measurement ? measurement->latency_ns.p99 : NAN).text);
        table_put(table, "WORST", COLUMN_RIGHT,
                  format_ns(measurement ? measurement->latency_ns.max : NAN).text);
        table_take(table, "OVER TIME", COLUMN_LEFT,
                   timeline_sparkline(timeline, track, whole, SPARKLINE_WIDTH));
    }
    timeline_device_table(page, timeline, whole);
}

// The longest episodes, of one cause or of any, in their order. Returns how many there were in all.
static size_t pick_episodes(const struct result *result, enum cause cause, size_t most,
                            struct verdict_list *picked)
{
    size_t total = 0;
    FOR_EACH (verdict, result->verdicts) {
        if (!verdict->episode || (cause && verdict->cause != cause))
            continue;
        total++;
        LIST_PUSH(*picked, verdict);
        if (picked->count <= most)
            continue;
        size_t shortest = 0;
        for (size_t i = 1; i < picked->count; i++)
            if (picked->items[i]->episode->seconds < picked->items[shortest]->episode->seconds)
                shortest = i;
        picked->count--;
        for (size_t i = shortest; i < picked->count; i++)
            picked->items[i] = picked->items[i + 1];
    }
    return total;
}

static void view_episodes(struct page *page, const struct result *result)
{
    struct verdict_list picked = {0};
    const size_t total = pick_episodes(result, CAUSE_ABSENT, MAX_ROWS, &picked);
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
    table_put(table, "HOST", COLUMN_OPTIONAL, first ? pairing->host : "");
    table_cell(in_column(table, "PAIR", COLUMN_WRAP), "%s%s", first ? "" : "+ ",
               side->name ? side->name : "?");
    table_put(table, "LOAD", COLUMN_LEFT, side->test);
    table_put(table, "ALONE", COLUMN_RIGHT, format_byte_rate(side->alone_bytes_per_second).text);
    table_put(table, "PAIRED", COLUMN_RIGHT,
              format_byte_rate(side->together_bytes_per_second).text);
    table_put(table, "LOSS", COLUMN_RIGHT, format_percent(side->loss < 0 ? 0 : side->loss).text);
    table_put(table, "JOINT", COLUMN_RIGHT | COLUMN_MINOR,
              first ? format_byte_rate(pairing->joint_bytes_per_second).text : "");
    struct cell *verdict =
        table_put(table, "VERDICT", COLUMN_LEFT, first ? sharing_names[pairing->sharing] : "");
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

static const struct track *track_of(const struct result *result, const struct verdict *verdict)
{
    FOR_EACH (timeline, result->timelines)
        FOR_EACH (track, timeline->tracks)
            if (track->target && text_equal(track->target, verdict->subject) &&
                (result->timelines.count == 1 || text_equal(timeline->host, verdict->host)))
                return track;
    return NULL;
}

static char *describe_place(const struct result *result, const struct verdict *verdict)
{
    const struct track *track = track_of(result, verdict);
    if (!track || !track->device)
        return text_copy(track ? track->target : "the CPUs");
    char *serials = text_join(&track->serials, ", ");
    char *place = text_format("%s%s%s%s", track->device, *serials ? " (serial " : "", serials,
                              *serials ? ")" : "");
    free(serials);
    return place;
}

static void add_episode(struct page *page, const struct result *result,
                        const struct verdict *verdict)
{
    static const char *const subjects[SYMPTOMS] = {[SYMPTOM_VICTIM_LATENCY] = "request",
                                                   [SYMPTOM_FLUSH_LATENCY] = "flush",
                                                   [SYMPTOM_DEVICE_LATENCY] = "request"};
    const struct episode *episode = verdict->episode;
    char *place = describe_place(result, verdict);
    char *line = text_format("%s UTC, for %s%s", timeline_clock(episode->started_at, "%F %T").text,
                             episode->to_end || episode->from_start ? "at least " : "",
                             format_seconds(episode->seconds).text);
    if (verdict->host)
        text_append(&line, ", on %s", verdict->host);
    const char *subject = subjects[episode->symptom] ?: probe_kind_names[episode->probe];
    if (episode->symptom == SYMPTOM_TAIL)
        text_append(&line, ": %s latency on %s, usually %s, reached %s.", subject, place,
                    format_ns(episode->quiet_ns).text, format_ns(episode->worst_ns).text);
    else if (known(episode->typical_ns))
        text_append(&line, ": %s latency on %s rose from %s to %s%s%s.", subject, place,
                    format_ns(episode->quiet_ns).text, format_ns(episode->typical_ns).text,
                    known(episode->worst_ns) ? ", at worst " : "",
                    known(episode->worst_ns) ? format_ns(episode->worst_ns).text : "");
    else if (episode->symptom)
        text_append(&line, ": %s slowed or stopped.", place);
    else
        text_append(&line, ". %s", verdict->summary ? verdict->summary : "");
    page_note(page, TONE_PLAIN, "%s", line);
    free(line);
    free(place);
}

static void add_evidence(struct page *page, const struct verdict *longest, bool of_several)
{
    // A probe's own figures come first, and are in the list above.
    struct text_list rest = longest->evidence;
    if (longest->episode->probe && rest.count > 1)
        rest = (struct text_list){rest.items + 1, rest.count - 1};
    char *evidence = text_join(&rest, " ");
    text_replace(&evidence, "The victim", "Our application");
    if (known(longest->episode->period_seconds))
        text_append(&evidence, " This recurs every %s.",
                    format_seconds(longest->episode->period_seconds).text);
    page_add(page, BLOCK_TEXT, "%s%s", of_several ? "In the longest: " : "", evidence);
    free(evidence);
}

// What can be pasted to a provider, if any episode's cause was outside. It stands by itself, and
// names none of the user's processes.
static void view_ticket(struct page *page, const struct result *result)
{
    struct verdict_list picked = {0};
    const size_t total = pick_episodes(result, CAUSE_OUTSIDE, MAX_IN_TICKET, &picked);
    if (picked.count == 0)
        return;
    const struct machine *machine = result->machines.count == 1 ? result->machines.items[0] : NULL;
    page_add(page, BLOCK_HEADING, "For a ticket to your provider");
    page->blocks.items[page->blocks.count - 1].own_page = true;
    page_add(
        page, BLOCK_TEXT,
        "On %s, ioceil recorded %zu slowdown%s that the machine's own load does not account for%s:",
        machine && machine->host ? machine->host : "our machines", total, plural((double)total),
        total > picked.count ? ". The longest were" : "");
    const struct verdict *longest = picked.items[0];
    FOR_EACH (verdict, picked) {
        add_episode(page, result, verdict);
        longest = verdict->episode->seconds > longest->episode->seconds ? verdict : longest;
    }
    add_evidence(page, longest, total > 1);
    page_add(page, BLOCK_TEXT,
             "Please check the host, its storage and its network at %s, and any limit or credit "
             "that applies to this machine.",
             total > 1 ? "those times" : "that time");
    page_break(page);
    free((void *)picked.items);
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
    view_ticket(page, result);
}
