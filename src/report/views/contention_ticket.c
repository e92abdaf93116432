// The text for a provider. It stands by itself, and names none of the user's processes.
#include "base/text.h"
#include "model/episode.h"
#include "report/views/contention_text.h"

#define MAX_IN_TICKET 5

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

void timeline_ticket(struct page *page, const struct result *result)
{
    struct verdict_list picked = {0};
    const size_t total = timeline_pick_episodes(result, CAUSE_OUTSIDE, MAX_IN_TICKET, &picked);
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
