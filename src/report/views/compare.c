#include "base/text.h"
#include "model/comparison.h"
#include "report/views.h"

#define MAX_FILES_NAMED 3

static bool is_one_sided(const struct change *change)
{
    return change->outcome == OUTCOME_ONLY_OLD || change->outcome == OUTCOME_ONLY_NEW;
}

static void add_files(struct table *table, const char *side, const struct text_list *files)
{
    table_text(table, side);
    char *all = text_join(files, ", ");
    if (files->count > MAX_FILES_NAMED)
        text_set(&all, "%zu files, %s to %s", files->count, files->items[0],
                 files->items[files->count - 1]);
    table_text(table, all);
    free(all);
}

static void add_outcome(struct table *table, const struct change *change)
{
    struct cell *cell = table_text(table, change_verdict(change));
    if (change->outcome == OUTCOME_WORSE)
        cell->tone = change->regression ? TONE_FAILURE : TONE_WARNING;
    else if (change->outcome == OUTCOME_BETTER)
        cell->tone = TONE_GOOD;
}

static void add_changes(struct page *page, const struct comparison *comparison)
{
    struct table *table = page_table(page);
    FOR_EACH (change, comparison->changes) {
        if (is_one_sided(change))
            continue;
        table_put(table, "FIGURE", COLUMN_WRAP, change->label);
        table_put(table, "OLD", COLUMN_RIGHT, format_quantity(change->quantity, change->old).text);
        table_put(table, "NEW", COLUMN_RIGHT, format_quantity(change->quantity, change->new).text);
        in_column(table, "RUNS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR);
        if (change->noise == NOISE_BETWEEN_RUNS)
            table_cell(table, "%zu, %zu", change->old_runs.count, change->new_runs.count);
        else
            table_text(table, NULL);
        table_put(table, "CHANGE", COLUMN_RIGHT, format_change(change->change).text);
        in_column(table, "95% INTERVAL", COLUMN_RIGHT | COLUMN_OPTIONAL);
        if (known(change->low))
            table_cell(table, "%s to %s", format_change(change->low).text,
                       format_change(change->high).text);
        else
            table_text(table, NULL);
        add_outcome(in_column(table, "OUTCOME", COLUMN_LEFT), change);
    }
}

static void add_one_sided(struct page *page, const struct comparison *comparison)
{
    struct table *table = NULL;
    FOR_EACH (change, comparison->changes) {
        if (!is_one_sided(change))
            continue;
        if (!table) {
            page_add(page, BLOCK_HEADING, "On one side only");
            table = page_table(page);
        }
        table_put(table, "FIGURE", COLUMN_WRAP, change->label);
        table_put(table, "OLD", COLUMN_RIGHT, format_quantity(change->quantity, change->old).text);
        table_put(table, "NEW", COLUMN_RIGHT, format_quantity(change->quantity, change->new).text);
    }
}

static void add_values(struct table *table, const struct text_list *values,
                       const struct text_list *names)
{
    char *text = text_join(values->count ? values : names, ", ");
    table_text(table, *text ? text : NULL);
    free(text);
}

static void add_differences(struct page *page, const struct comparison *comparison)
{
    if (comparison->differences.count > 0)
        page_add(page, BLOCK_HEADING, "What else differed");
    struct table *table = page_table(page);
    FOR_EACH (difference, comparison->differences) {
        table_put(table, "WHAT", COLUMN_LEFT, difference->what);
        table_put(table, "OF", COLUMN_WRAP | COLUMN_OPTIONAL, difference->subject);
        add_values(in_column(table, "OLD", COLUMN_WRAP), &difference->old, &difference->old_names);
        add_values(in_column(table, "NEW", COLUMN_WRAP), &difference->new, &difference->new_names);
    }
}

static void add_answer(struct page *page, const struct comparison *comparison)
{
    size_t by_outcome[OUTCOME_ONLY_NEW + 1] = {0};
    size_t compared = 0;
    size_t regressions = 0;
    FOR_EACH (change, comparison->changes) {
        by_outcome[change->outcome]++;
        compared += !is_one_sided(change);
        regressions += change->regression;
    }
    const struct label tolerance = format_percent(comparison->tolerance);
    char *answer = NULL;
    if (compared == 0)
        answer = text_copy("Nothing could be compared.");
    else if (regressions)
        answer = text_format("Regression: %zu of %zu figure%s lost more than both the noise and "
                             "the tolerance of %s.",
                             regressions, compared, plural((double)compared), tolerance.text);
    else
        answer = text_format("No regression in %zu figure%s: no loss is beyond both the noise and "
                             "the tolerance of %s.",
                             compared, plural((double)compared), tolerance.text);
    const size_t better = by_outcome[OUTCOME_BETTER];
    if (better)
        text_append(&answer, " %zu %s better.", better, better == 1 ? "is" : "are");
    page_add(page, BLOCK_ANSWER, "%s", answer);
    free(answer);
}

void view_compare(struct page *page, const struct result *result)
{
    const struct comparison *comparison = result->comparison;
    if (!comparison)
        return;
    struct table *files = page_facts(page, 1);
    add_files(files, "Old", &comparison->old_files);
    add_files(files, "New", &comparison->new_files);
    add_changes(page, comparison);
    add_one_sided(page, comparison);
    add_differences(page, comparison);
    add_answer(page, comparison);
}
