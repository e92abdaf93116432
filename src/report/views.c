#include "report/views.h"

#include "base/text.h"
#include "base/units.h"
#include "model/plan.h"
#include "model/timeline.h"
#include "report/views/hosts_findings.h"

static const struct {
    const char *command;
    void (*fill)(struct page *page, const struct result *result);
} views[] = {
    {"survey", view_survey},   {"topo", view_topo},     {"disk", view_disk},
    {"net", view_net},         {"ingest", view_ingest}, {"watch", view_watch},
    {"explain", view_explain}, {"check", view_check},   {"contention", view_contention},
    {"import", view_import},   {"fio", view_fio},       {"compare", view_compare},
};

static void view_plans(struct page *page, const struct result *result)
{
    page_add(page, BLOCK_ANSWER, "Dry run: nothing was measured or written.");
    struct table *table = page_table(page);
    bool equivalents = false;
    FOR_EACH (plan, result->plans) {
        table_text(in_column(table, "HOST", COLUMN_OPTIONAL), plan->host);
        table_text(in_column(table, "TARGET", COLUMN_WRAP), plan->target);
        table_text(in_column(table, "TEST", COLUMN_LEFT), plan->test);
        table_text(in_column(table, "AT MOST", COLUMN_RIGHT), format_seconds(plan->seconds).text);
        table_text(in_column(table, "WOULD", COLUMN_WRAP), plan->action);
        equivalents |= plan->equivalent != NULL;
    }
    if (equivalents)
        page_add(page, BLOCK_HEADING, "The same load from other tools");
    FOR_EACH (plan, result->plans)
        if (plan->equivalent)
            page_add(page, BLOCK_CODE, "%s", plan->equivalent);
}

static void view_findings(struct page *page, const struct result *result, enum severity severity,
                          enum tone tone)
{
    if (result->cluster) {
        view_cluster_findings(page, result, severity, tone);
        return;
    }
    FOR_EACH (finding, result->findings) {
        if (MAX(finding->severity, SEVERITY_INFO) != severity || !finding->message)
            continue;
        page_note(page, tone, "%s%s%s%s%s", finding->host ? finding->host : "",
                  finding->host ? ": " : "", finding->message, finding->advice ? " " : "",
                  finding->advice ? finding->advice : "");
    }
}

void view_result(struct page *page, const struct result *result)
{
    if (result->plans.count > 0) {
        view_plans(page, result);
    } else if (result->cluster) {
        view_cluster(page, result);
    } else {
        for (size_t i = 0; i < COUNT_OF(views); i++)
            if (text_equal(result->command, views[i].command))
                views[i].fill(page, result);
    }
    view_findings(page, result, SEVERITY_FAILURE, TONE_FAILURE);
    view_findings(page, result, SEVERITY_WARNING, TONE_WARNING);
    view_findings(page, result, SEVERITY_INFO, TONE_PLAIN);
    if (timelines_in_progress(result))
        page_note(page, TONE_PLAIN, "The recording was still going on when this was saved.");
    else if (!result->complete)
        page_note(page, TONE_FAILURE, "This result is incomplete.");
}
