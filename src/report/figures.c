// How views show a figure, and how far it can be believed.
#include "report/views.h"

#include "base/text.h"
#include "model/disk_detail.h"

#include <inttypes.h>
#include <stdio.h>

struct label format_margin(double margin)
{
    struct label label = {"-"};
    if (isfinite(margin))
        snprintf(label.text, sizeof label.text, "±%.30s", format_percent(MAX(margin, 0.001)).text);
    return label;
}

struct label format_whole_percent(double share)
{
    return format_percent(round(share * 100) / 100);
}

struct label format_setting(uint64_t setting)
{
    struct label label = {"-"};
    if (setting)
        snprintf(label.text, sizeof label.text, "%" PRIu64, setting);
    return label;
}

struct label format_index(int index)
{
    return format_whole(index < 0 ? NAN : (double)index);
}

const char *limit_name(const struct measurement *measurement)
{
    return measurement->limit ? cause_names[measurement->limit] : NULL;
}

void table_figure(struct table *table, const struct measurement *measurement, struct label figure)
{
    if (measurement && measurement->trust == TRUST_SUSPECT)
        table_cell(table, "?%s", figure.text)->tone = TONE_WARNING;
    else
        table_text(table, measurement ? figure.text : NULL);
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

// The disk command says this for each figure.
static void append_reach(char **text, const struct result *result)
{
    double held = NAN;
    double checked = NAN;
    FOR_EACH (measurement, result->measurements) {
        const struct cache_below *cache = measurement->disk ? measurement->disk->cache : NULL;
        if (!is_shown(result, measurement) || text_equal(result->command, "disk"))
            continue;
        held =
            known(measurement->step_down.at_seconds) ? held : fmin(held, measurement->held_seconds);
        checked = cache && !cache->sign ? fmin(checked, cache->checked_bytes) : checked;
    }
    if (known(held) && !result_find(result, "step-down", NULL))
        text_append(text, ". No burst ended within %s", format_seconds(held).text);
    if (known(checked) && !result_find(result, "cache-below", NULL))
        text_append(text, ". No cache was seen below this machine, up to %s",
                    format_bytes(checked).text);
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
    else if (counts[TRUST_UNVERIFIED] == all)
        text_set(&text, "The figure%s could not be checked against the kernel's counters",
                 plural((double)all));
    else
        text_set(&text, "%zu of %zu figure%s agree%s with the kernel's counters", verified, all,
                 plural((double)all), verified == 1 ? "s" : "");
    if (counts[TRUST_UNVERIFIED] && counts[TRUST_UNVERIFIED] < all)
        text_append(&text, ", %zu could not be checked", counts[TRUST_UNVERIFIED]);
    if (counts[TRUST_SUSPECT])
        text_append(&text, ", %zu %s suspect (marked ?)", counts[TRUST_SUSPECT],
                    counts[TRUST_SUSPECT] == 1 ? "is" : "are");
    if (known(widest))
        text_append(&text, "; the %serror is %s", all > 1 ? "widest " : "",
                    format_margin(widest).text);
    append_reach(&text, result);
    page_break(page);
    page_add(page, BLOCK_TEXT, "%s.", text);
    free(text);
}
