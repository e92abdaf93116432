// A run on several hosts: each host's figures, the matrix of pairs, and the rounds together.
#include "report/views.h"

#include "base/text.h"
#include "model/checklist.h"
#include "model/cluster.h"
#include "model/host_loads.h"
#include "model/quantity.h"
#include "report/views/hosts_tables.h"

#define MAX_NAMES 8

static void view_heading(struct page *page, const struct result *result)
{
    const struct cluster *cluster = result->cluster;
    size_t finished = 0;
    double offset = NAN;
    FOR_EACH (host, cluster->hosts) {
        finished += host->state == HOST_FINISHED;
        offset = fmax(offset, fabs(host->clock_offset_seconds));
    }
    char *text = finished < cluster->hosts.count ? text_format("%zu of ", finished) : NULL;
    text_append(&text, "%zu host%s", cluster->hosts.count, plural((double)cluster->hosts.count));
    if (known(cluster->start_skew_seconds))
        text_append(&text, "   starts within %s", format_seconds(cluster->start_skew_seconds).text);
    if (offset >= 0.1)
        text_append(&text, "   clocks off by up to %s, corrected", format_seconds(offset).text);
    page_add(page, BLOCK_TEXT, "%s", text);
    page_break(page);
    free(text);
}

// The command's own view, of the figures that belong to no one host.
static void view_ladders(struct page *page, const struct result *result)
{
    struct result shared = {.complete = result->complete};
    FOR_EACH (measurement, result->measurements)
        if (!measurement->host)
            LIST_PUSH(shared.measurements, measurement);
    view_ingest(page, &shared);
    free((void *)shared.measurements.items);
}

static void view_checklist(struct page *page, const struct result *result,
                           struct checklist *checklist)
{
    struct checklist named = *checklist;
    struct checklist *only = &named;
    struct result own = {.complete = result->complete, .checklists = {&only, 1}};
    own.measurements = result->measurements;
    named.target = text_format("%s:%s", checklist->host ? checklist->host : "?",
                               checklist->target ? checklist->target : "?");
    view_check(page, &own);
    free(named.target);
}

// The worst in full, and a row for each.
static void view_checklists(struct page *page, const struct result *result)
{
    size_t passed = 0;
    struct checklist *worst = result->checklists.items[0];
    FOR_EACH (checklist, result->checklists)
        worst = checklist->outcome > worst->outcome ? checklist : worst;
    view_checklist(page, result, worst);
    page_add(page, BLOCK_HEADING, "All hosts, checked at once");
    struct table *table = page_table(page);
    FOR_EACH (checklist, result->checklists) {
        const enum check_outcome outcome = checklist->outcome;
        char *names = NULL;
        FOR_EACH (line, checklist->lines)
            if (outcome != CHECK_PASS && line->outcome == outcome && line->name)
                text_append(&names, "%s%s", names ? ", " : "", line->name);
        passed += outcome == CHECK_PASS || outcome == CHECK_WARNING;
        table_put(table, "HOST", COLUMN_WRAP, checklist->host);
        table_put(table, "DIRECTORY", COLUMN_WRAP, checklist->target);
        struct cell *cell =
            table_put(table, "RESULT", COLUMN_LEFT, outcome ? check_outcome_names[outcome] : NULL);
        cell->tone = outcome == CHECK_PASS   ? TONE_GOOD
                     : outcome == CHECK_FAIL ? TONE_FAILURE
                                             : TONE_WARNING;
        table_put(table, "ON", COLUMN_WRAP | COLUMN_OPTIONAL, names);
        free(names);
    }
    page_break(page);
    page_add(page, BLOCK_ANSWER, "%zu of the %zu mounts pass.", passed, result->checklists.count);
}

// "a, b and 3 more", or NULL.
static char *subjects_of(const struct result *result, const char *id, const char *separator)
{
    struct text_list subjects = {0};
    size_t more = 0;
    FOR_EACH (finding, result->findings) {
        if (!text_equal(finding->id, id) || !finding->subject || finding->host ||
            text_list_has(&subjects, finding->subject))
            continue;
        if (subjects.count < MAX_NAMES)
            text_list_add(&subjects, finding->subject);
        else
            more++;
    }
    char *text = subjects.count ? text_join(&subjects, separator) : NULL;
    if (more)
        text_append(&text, " and %zu more", more);
    text_list_free(&subjects);
    return text;
}

static void view_answer(struct page *page, const struct result *result, size_t compared)
{
    static const struct {
        const char *id, *opening, *separator;
    } kinds[] = {
        {"slow-host", "Slow", ", "},
        {"slow-link", "Slow links", ", "},
        {"shared-channel", "Sharing a channel", "; "},
        {"peer-lost", "Left out", ", "},
    };
    char *answer = NULL;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char *subjects = subjects_of(result, kinds[i].id, kinds[i].separator);
        if (subjects)
            text_append(&answer, "%s%s: %s.", answer ? " " : "", kinds[i].opening, subjects);
        free(subjects);
    }
    if (answer || (compared > 1 && result->complete))
        page_add(page, BLOCK_ANSWER, "%s", answer ? answer : "No host stands out as slow.");
    free(answer);
}

void view_cluster(struct page *page, const struct result *result)
{
    view_heading(page, result);
    const bool probes = text_equal(result->command, "contention");
    struct host_loads loads = probes ? (struct host_loads){0} : host_loads_of(result);
    size_t compared = 0;
    FOR_EACH (load, loads)
        compared = MAX(compared, load.count);
    view_host_figures(page, result, &loads);
    view_host_cores(page, result);
    view_pair_figures(page, result, &loads);
    host_loads_free(&loads);
    if (probes)
        view_contention(page, result);
    else if (result->checklists.count > 0)
        view_checklists(page, result);
    else if (text_equal(result->command, "ingest"))
        view_ladders(page, result);
    else
        view_rounds(page, result);
    view_answer(page, result, compared);
    if (!probes && !result->checklists.count && !text_equal(result->command, "ingest"))
        view_trust_summary(page, result);
}
