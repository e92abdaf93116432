#include "report/trust_summary.h"

#include "base/text.h"

#include <stdio.h>

struct label format_margin(double margin)
{
    struct label label = {"-"};
    if (isfinite(margin))
        snprintf(label.text, sizeof label.text, "±%.30s", format_percent(MAX(margin, 0.001)).text);
    return label;
}

static bool is_shown(const struct result *result, const struct measurement *measurement)
{
    const bool has_row =
        text_equal(result->command, "disk") && !result->cluster &&
        (role_of(measurement) == ROLE_CEILING || role_of(measurement) == ROLE_SCALING ||
         test_of(measurement) == TEST_FILES);
    return (measurement->scope == SCOPE_TOTAL || measurement->scope == SCOPE_CORE ||
            measurement->scope == SCOPE_HOST || has_row ||
            (role_of(measurement) == ROLE_JOB && !result->cluster)) &&
           known(measurement->seconds);
}

void view_trust_summary(struct page *page, const struct result *result)
{
    size_t counts[TRUST_SUSPECT + 1] = {0};
    size_t all = 0;
    double widest = NAN;
    FOR_EACH (measurement, result->measurements) {
        if (!is_shown(result, measurement))
            continue;
        all++;
        counts[measurement->trust ? measurement->trust : TRUST_UNVERIFIED]++;
        widest = fmax(widest, measurement->margin);
    }
    if (all == 0)
        return;
    const size_t verified = counts[TRUST_VERIFIED];
    char *text = NULL;
    if (all == 1 && verified == 1)
        text_set(&text, "The figure agrees with the kernel's counters");
    else if (verified == all)
        text_set(&text, "%s %zu figures agree with the kernel's counters", all == 2 ? "The" : "All",
                 all);
    else
        text_set(&text, "%zu of %zu figure%s agree%s with the kernel's counters", verified, all,
                 plural((double)all), verified == 1 ? "s" : "");
    if (counts[TRUST_UNVERIFIED])
        text_append(&text, ", %zu could not be checked", counts[TRUST_UNVERIFIED]);
    if (counts[TRUST_SUSPECT])
        text_append(&text, ", %zu %s suspect (marked ?)", counts[TRUST_SUSPECT],
                    counts[TRUST_SUSPECT] == 1 ? "is" : "are");
    if (known(widest))
        text_append(&text, "; the %serror is %s", all > 1 ? "widest " : "",
                    format_margin(widest).text);
    page_break(page);
    page_add(page, BLOCK_TEXT, "%s.", text);
    free(text);
}

void table_figure(struct table *table, const struct measurement *measurement, struct label figure)
{
    if (measurement && measurement->trust == TRUST_SUSPECT)
        table_cell(table, "?%s", figure.text)->tone = TONE_WARNING;
    else
        table_text(table, measurement ? figure.text : NULL);
}
