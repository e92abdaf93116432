#include "base/text.h"
#include "model/checklist.h"
#include "report/views.h"

static const struct {
    const char *word;
    enum tone tone;
} looks[] = {
    [CHECK_ABSENT] = {"-", TONE_PLAIN},
    [CHECK_PASS] = {"pass", TONE_GOOD},
    [CHECK_CANNOT_TELL] = {"cannot tell", TONE_PLAIN},
    [CHECK_WARNING] = {"warning", TONE_WARNING},
    [CHECK_FAIL] = {"FAIL", TONE_FAILURE},
};

static const char *target_of(const struct checklist *checklist)
{
    return checklist->target ? checklist->target : "The directory";
}

static void outcome_cell(struct table *table, enum check_outcome outcome)
{
    table_text(table, looks[outcome].word)->tone = looks[outcome].tone;
}

static void view_lines(struct page *page, const struct checklist *checklist, bool requirements)
{
    static const char *const groups[] = {"", "It is", "It does", "It keeps", ""};
    struct table *table = page_table(page);
    enum check_group last = GROUP_ABSENT;
    FOR_EACH (line, checklist->lines) {
        if ((line->group == GROUP_ENOUGH) != requirements)
            continue;
        table_put(table, "", COLUMN_OPTIONAL | COLUMN_MINOR,
                  line->group == last ? "" : groups[line->group]);
        last = line->group;
        table_put(table, requirements ? "REQUIREMENT" : "CHECK",
                  requirements ? COLUMN_WRAP : COLUMN_LEFT, line->name);
        outcome_cell(in_column(table, "RESULT", COLUMN_LEFT), line->outcome);
        table_put(table, requirements ? "MEASURED" : "SEEN", COLUMN_WRAP, line->detail);
    }
}

static void view_speeds(struct page *page, const struct checklist *checklist,
                        const struct result *result)
{
    struct table *table = page_table(page);
    FOR_EACH (id, checklist->measurements) {
        const struct measurement *measurement = result_measurement(result, id);
        if (!measurement)
            continue;
        const double rate = measurement->bytes_per_second;
        table_put(table, "TEST", COLUMN_LEFT, measurement->test);
        table_put(table, "BLOCK", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  measurement->block_bytes ? format_size((double)measurement->block_bytes).text
                                           : NULL);
        table_put(table, "DEPTH", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  measurement->depth ? format_count((double)measurement->depth).text : NULL);
        table_put(
            table, "RATE", COLUMN_RIGHT | COLUMN_OPTIONAL,
            (measurement->resource == RESOURCE_NET ? format_bit_rate(rate) : format_byte_rate(rate))
                .text);
        table_put(table, "OPERATIONS", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_per_second(measurement->ops_per_second).text);
        table_put(table, "ERROR", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_margin(measurement->margin).text);
        table_put(table, "p99", COLUMN_RIGHT | COLUMN_OPTIONAL,
                  format_ns(measurement->latency_ns.p99).text);
        table_put(table, "TRUST", COLUMN_LEFT, trust_names[measurement->trust])->tone =
            measurement->trust == TRUST_SUSPECT ? TONE_WARNING : TONE_PLAIN;
        table_put(table, "LIMIT", COLUMN_MINOR | COLUMN_OPTIONAL, cause_names[measurement->limit]);
    }
    if (table_rows(table) > 0 && checklist->requirements.count == 0)
        page_add(page, BLOCK_TEXT,
                 "These are a quick look at fixed settings; `ioceil survey` finds the ceilings.");
}

static void view_profiles(struct page *page, const struct checklist *checklist)
{
    FOR_EACH (profile, checklist->profiles) {
        char *text = text_format("Profile %s", profile->name ? profile->name : "-");
        if (profile->summary)
            text_append(&text, " (%s)", profile->summary);
        text_append(&text, ".");
        FOR_EACH (source, profile->sources)
            text_append(&text, " Source: %s.", source);
        for (size_t i = 0; i < profile->assumptions.count; i++)
            text_append(&text, " %s%s", i ? "" : "Assumed: ", profile->assumptions.items[i]);
        page_add(page, BLOCK_TEXT, "%s", text);
        page_break(page);
        free(text);
    }
}

// The names of its lines with that outcome, or NULL.
static char *names_of(const struct checklist *checklist, enum check_outcome outcome)
{
    char *names = NULL;
    FOR_EACH (line, checklist->lines)
        if (line->outcome == outcome && line->name &&
            (outcome != CHECK_CANNOT_TELL || line->group == GROUP_ENOUGH))
            text_append(&names, "%s%s", names ? ", " : "", line->name);
    return names;
}

static void view_answer(struct page *page, const struct checklist *checklist)
{
    const char *target = target_of(checklist);
    const char *enough = checklist->requirements.count ? " and meets every requirement" : "";
    char *names = names_of(checklist, checklist->outcome);
    if (checklist->outcome == CHECK_PASS)
        page_add(page, BLOCK_ANSWER, "%s passes%s.", target, enough);
    else if (checklist->outcome == CHECK_WARNING && names)
        page_add(page, BLOCK_ANSWER, "%s passes%s, with a warning on %s.", target, enough, names);
    else if (checklist->outcome == CHECK_FAIL && names)
        page_add(page, BLOCK_ANSWER, "%s fails on %s.", target, names);
    else if (names && !checklist->unfinished)
        page_add(page, BLOCK_ANSWER, "%s is undecided on %s.", target, names);
    else
        page_add(page, BLOCK_ANSWER, "The check of %s did not finish.", target);
    free(names);
}

static void add_ranking_row(struct table *table, const struct checklist *checklist,
                            const struct result *result)
{
    const struct measurement *write = checklist_measurement(checklist, result, TEST_SEQ_WRITE);
    const struct measurement *read = checklist_measurement(checklist, result, TEST_RAND_READ);
    const struct measurement *commit = checklist_measurement(checklist, result, TEST_COMMIT);
    table_cell(in_column(table, "#", COLUMN_RIGHT), "%.0f", (double)checklist->rank);
    table_put(table, "DIRECTORY", COLUMN_WRAP, checklist->target);
    outcome_cell(in_column(table, "RESULT", COLUMN_LEFT), checklist->outcome);
    table_put(table, "SEQ WRITE", COLUMN_RIGHT | COLUMN_OPTIONAL,
              write ? format_byte_rate(write->bytes_per_second).text : NULL);
    table_put(table, "RAND READ", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              read ? format_iops(read->ops_per_second).text : NULL);
    table_put(table, "COMMIT p99", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_MINOR,
              commit ? format_ns(commit->latency_ns.p99).text : NULL);
    table_take(table, "ON", COLUMN_WRAP | COLUMN_OPTIONAL,
               checklist->outcome == CHECK_PASS ? NULL : names_of(checklist, checklist->outcome));
}

static void view_ranking(struct page *page, const struct result *result)
{
    page_add(page, BLOCK_HEADING, "Ranking");
    struct table *table = page_table(page);
    const struct checklist *best = NULL;
    size_t passed = 0;
    for (uint64_t rank = 0; rank <= result->checklists.count; rank++) {
        FOR_EACH (checklist, result->checklists) {
            if (checklist->rank != rank)
                continue;
            add_ranking_row(table, checklist, result);
            const bool passes =
                checklist->outcome == CHECK_PASS || checklist->outcome == CHECK_WARNING;
            passed += passes;
            best = best || !passes ? best : checklist;
        }
    }
    if (!best)
        page_add(page, BLOCK_ANSWER, "None of the %zu directories passes.",
                 result->checklists.count);
    else if (passed == 1)
        page_add(page, BLOCK_ANSWER, "Only %s passes.", target_of(best));
    else
        page_add(page, BLOCK_ANSWER, "%zu of %zu directories pass, and %s wrote fastest.", passed,
                 result->checklists.count, target_of(best));
}

void view_check(struct page *page, const struct result *result)
{
    view_machine_line(page, result);
    FOR_EACH (checklist, result->checklists) {
        page_add(page, BLOCK_HEADING, "%s", target_of(checklist));
        view_lines(page, checklist, false);
        view_speeds(page, checklist, result);
        view_lines(page, checklist, true);
    }
    if (result->checklists.count == 0)
        return;
    view_profiles(page, result->checklists.items[0]);
    if (result->checklists.count > 1)
        view_ranking(page, result);
    else
        view_answer(page, result->checklists.items[0]);
}
