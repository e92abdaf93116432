#include "report/views.h"

#include "base/numeral.h"
#include "base/text.h"
#include "base/units.h"
#include "model/machine.h"
#include "model/plan.h"
#include "model/text_map.h"
#include "model/timeline.h"

#include <string.h>

#define MAX_NAMES 12

static const struct command_view {
    const char *command;
    void (*fill)(struct page *page, const struct result *result);
    const char *title, *link; // "Survey" "of" a host
} views[] = {
    {"survey", view_survey, "Survey", "of"},
    {"topo", view_topo, "Topology", "of"},
    {"disk", view_disk, "Disk ceilings", "of"},
    {"net", view_net, "Network ceilings", "of"},
    {"ingest", view_ingest, "Ingest floor", "on"},
    {"watch", view_watch, "Application run", "on"},
    {"explain", view_explain, "Explanation", "for"},
    {"check", view_check, "Mount check", "on"},
    {"contention", view_contention, "Contention", "on"},
    {"import", view_import, "Imported figures", "from"},
    {"fio", view_fio},
    {"compare", view_compare, "Comparison", "on"},
};

static const struct command_view *view_of(const struct result *result)
{
    for (size_t i = 0; i < COUNT_OF(views); i++)
        if (text_equal(result->command, views[i].command))
            return &views[i];
    return NULL;
}

char *title_of(const struct result *result)
{
    const struct command_view *view = view_of(result);
    if (!view || !view->title)
        return text_copy("Results");
    char *title = text_copy(view->title);
    if (result->machines.count > 1)
        text_append(&title, " %s %zu machines", view->link, result->machines.count);
    else if (result->machines.count == 1 && result->machines.items[0]->host)
        text_append(&title, " %s %s", view->link, result->machines.items[0]->host);
    return title;
}

char *byline_of(const struct result *result)
{
    char *byline = text_copy("");
    if (result->started && strlen(result->started) == strlen("2025-03-01T14:02:00Z"))
        text_append(&byline, "%.10s %.5s UTC · ", result->started, result->started + 11);
    if (result->seconds >= 1)
        text_append(&byline, "took %s · ", format_seconds(result->seconds).text);
    text_append(&byline, "ioceil%s%s", result->version ? " " : "",
                result->version ? result->version : "");
    return byline;
}

char *with_dots(const char *line)
{
    char *dotted = text_copy("");
    for (const char *gap; (gap = strstr(line, "   ")); line = gap + strspn(gap, " "))
        text_append(&dotted, "%.*s · ", (int)(gap - line), line);
    text_append(&dotted, "%s", line);
    return dotted;
}

static char *size_of(const struct machine *machine)
{
    const double cores = (double)machine->cores;
    const double nodes = (double)machine->node_count;
    char *text = text_format("%.0f core%s", cores, plural(cores));
    if (machine->threads > machine->cores)
        text_append(&text, ", %.0f threads", (double)machine->threads);
    if (nodes > 0)
        text_append(&text, ", %.0f node%s", nodes, plural(nodes));
    const double allowed = (double)machine->allowed_cpus.count;
    if (allowed > 0 && allowed < (double)machine->threads)
        text_append(&text, ", %.0f CPU%s allowed", allowed, plural(allowed));
    return text;
}

// 6.1.0-18-amd64 is 6.1.
static int major_and_minor(const char *release)
{
    const size_t major = strcspn(release, ".");
    return (int)(release[major] ? major + 1 + strspn(release + major + 1, DIGITS) : major);
}

void view_machine_line(struct page *page, const struct result *result)
{
    if (result->machines.count == 0)
        return;
    const struct machine *machine = result->machines.items[0];
    struct text_list parts = {0};
    if (machine->host)
        text_list_add(&parts, machine->host);
    if (machine->cores)
        LIST_PUSH(parts, size_of(machine));
    if (text_equal(machine->hypervisor, "unknown"))
        text_list_add(&parts, "guest");
    else if (machine->hypervisor)
        LIST_PUSH(parts, text_format("%s guest", machine->hypervisor));
    if (machine->container)
        LIST_PUSH(parts, text_format("in %s", machine->container));
    if (machine->kernel)
        LIST_PUSH(parts,
                  text_format("Linux %.*s", major_and_minor(machine->kernel), machine->kernel));
    struct text_list engines = {0};
    FOR_EACH (measurement, result->measurements)
        if (measurement->engine && !measurement->source)
            text_list_add_new(&engines, measurement->engine);
    if (engines.count > 0)
        LIST_PUSH(parts, text_join(&engines, " and "));
    text_list_free(&engines);
    if (parts.count > 0) {
        LIST_PUSH(page->blocks,
                  {BLOCK_TEXT, .text = text_join(&parts, "   "), .about_machine = true});
        page_break(page);
    }
    text_list_free(&parts);
}

static void view_plans(struct page *page, const struct result *result)
{
    page_add(page, BLOCK_ANSWER, DRY_RUN_WORDS " or written.");
    struct table *table = page_table(page);
    bool equivalents = false;
    FOR_EACH (plan, result->plans) {
        table_put(table, "HOST", COLUMN_OPTIONAL, plan->host);
        table_put(table, "TARGET", COLUMN_WRAP, plan->target);
        table_put(table, "TEST", COLUMN_LEFT, plan->test);
        table_put(table, "AT MOST", COLUMN_RIGHT, format_seconds(plan->seconds).text);
        table_put(table, "WOULD", COLUMN_WRAP, plan->action);
        equivalents |= plan->equivalent != NULL;
    }
    if (equivalents)
        page_add(page, BLOCK_HEADING, "The same load from other tools");
    FOR_EACH (plan, result->plans)
        if (plan->equivalent)
            page_add(page, BLOCK_CODE, "%s", plan->equivalent);
}

struct fold {
    const struct finding *first;
    struct text_list others;
    size_t unnamed;
};

static void add_note(struct page *page, enum tone tone, const struct fold *fold)
{
    const struct finding *finding = fold->first;
    char *text = finding->host ? text_format("%s: ", finding->host) : NULL;
    text_append(&text, "%s%s%s", finding->message, finding->advice ? " " : "",
                finding->advice ? finding->advice : "");
    char *others = text_join(&fold->others, ", ");
    if (fold->unnamed)
        text_append(&others, " and %zu more", fold->unnamed);
    if (fold->others.count)
        text_append(&text, " Likewise on %s.", others);
    page_note(page, tone, "%s", text);
    free(others);
    free(text);
}

static void join(struct fold *fold, const char *host)
{
    if (text_equal(host, fold->first->host) || text_list_has(&fold->others, host))
        return;
    if (fold->others.count < MAX_NAMES)
        text_list_add(&fold->others, host);
    else
        fold->unnamed++;
}

// Failures are folded only when their very words are the same.
static char *key_of(const struct finding *finding)
{
    const char *what =
        finding->severity == SEVERITY_FAILURE || !finding->id ? finding->message : finding->subject;
    return text_format("%s\n%s", finding->id ? finding->id : "", what ? what : "");
}

// With several hosts, those about the cluster come first. Of the hosts' own, one stands for all
// that say the same about the same subject.
static void view_findings(struct page *page, const struct result *result, enum severity severity,
                          enum tone tone)
{
    LIST(struct fold) folds = {0};
    struct text_map positions = {0};
    FOR_EACH (finding, result->findings) {
        if (MAX(finding->severity, SEVERITY_INFO) != severity || !finding->message)
            continue;
        if (!result->cluster || !finding->host) {
            add_note(page, tone, &(struct fold){finding});
            continue;
        }
        char *key = key_of(finding);
        const size_t at = text_map_place(&positions, key);
        free(key);
        if (at < folds.count)
            join(&folds.items[at], finding->host);
        else
            LIST_PUSH(folds, {finding});
    }
    FOR_EACH (fold, folds) {
        add_note(page, tone, &fold);
        text_list_free(&fold.others);
    }
    free(folds.items);
    text_map_free(&positions);
}

void view_result(struct page *page, const struct result *result)
{
    const struct command_view *view = view_of(result);
    if (result->plans.count > 0)
        view_plans(page, result);
    else if (result->cluster)
        view_cluster(page, result);
    else if (view)
        view->fill(page, result);
    view_findings(page, result, SEVERITY_FAILURE, TONE_FAILURE);
    view_findings(page, result, SEVERITY_WARNING, TONE_WARNING);
    view_findings(page, result, SEVERITY_INFO, TONE_PLAIN);
    if (timelines_in_progress(result))
        page_note(page, TONE_PLAIN, "The recording was still going on when this was saved.");
    else if (!result->complete)
        page_note(page, TONE_FAILURE, "This result is incomplete.");
}
