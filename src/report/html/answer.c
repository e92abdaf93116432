#include "report/html/sections.h"

#include "base/text.h"
#include "model/disk_detail.h"
#include "model/machine.h"
#include "model/quantity.h"
#include "report/html/groups.h"

static bool is_finished_headline(const struct measurement *measurement)
{
    return is_headline(measurement) && !measurement->incomplete && known(rate_of(measurement));
}

static const struct measurement *fastest_of(const struct selection *runs)
{
    const struct measurement *fastest = runs->items[0];
    FOR_EACH (run, *runs)
        if (rate_of(run) > rate_of(fastest))
            fastest = run;
    return fastest;
}

static const struct {
    enum test test;
    const char *verb, *manner;
} wordings[] = {
    {TEST_SEQ_WRITE, "writes", ""},
    {TEST_SEQ_READ, "reads", ""},
    {TEST_RAND_READ, "reads", " at random"},
    {TEST_RAND_WRITE, "writes", " at random"},
    {TEST_COMMIT, "commits", ""},
};

// Adds the best of one test's runs: "writes 119 MB/s".
static void add_clause(char **answer, const struct measurement *best, bool of_several)
{
    size_t i = 0;
    while (i < COUNT_OF(wordings) && wordings[i].test != test_of(best))
        i++;
    const bool worded = i < COUNT_OF(wordings);
    text_append(answer, " %s %s%s", worded ? wordings[i].verb : "reaches",
                of_several ? "up to " : "", format_rate_of(best).text);
    if (worded || best->test)
        text_append(answer, "%s%s", worded ? wordings[i].manner : " in ", worded ? "" : best->test);
    if (best->disk && best->disk->no_op)
        text_append(answer, " with no data moved");
    if (is_paced(best))
        text_append(answer, " as offered, at a p99 of %s", format_ns(best->latency_ns.p99).text);
    if (best->trust == TRUST_SUSPECT)
        text_append(answer, " (suspect)");
}

// "/mnt writes 119 MB/s and reads 3.01k IOPS at random. Limit: disk."
static void add_place(struct page *page, const struct selection *runs)
{
    char *answer = traits_label(runs->items[0], PLACE_TRAITS & ~TRAIT_BIT(TRAIT_HOST));
    text_append(&answer, "%s", *answer ? "" : "This machine");
    struct groups tests = group_by(runs, TRAIT_BIT(TRAIT_TEST));
    struct text_list limits = {0};
    for (size_t i = 0; i < tests.count; i++) {
        const struct measurement *best = fastest_of(&tests.items[i]);
        if (i > 0)
            text_append(&answer, i + 1 < tests.count ? "," : " and");
        add_clause(&answer, best, tests.items[i].count > 1);
        const char *limit = cause_names[best->limit];
        if (*limit && best->limit != CAUSE_NONE)
            text_list_add_new(&limits, limit);
    }
    char *all = text_join(&limits, ", ");
    if (limits.count > 0)
        text_append(&answer, ". Limit%s: %s", plural((double)limits.count), all);
    page_add(page, BLOCK_ANSWER, "%s.", answer);
    free(all);
    text_list_free(&limits);
    groups_free(&tests);
    free(answer);
}

static void add_machine(struct page *page, const struct machine *machine)
{
    size_t disks = 0;
    FOR_EACH (device, machine->devices)
        disks += device->kind == DEVICE_DISK;
    page_add(page, BLOCK_ANSWER, "%s has %llu core%s, %s of memory and %zu disk%s.%s",
             machine->host ? machine->host : "This machine", (unsigned long long)machine->cores,
             plural((double)machine->cores), format_size(machine->memory_bytes).text, disks,
             plural((double)disks),
             machine->limits.count ? " A cgroup limits what ioceil can use of them." : "");
}

void add_plain_answer(struct page *page, const struct result *result, bool answered)
{
    // A survey's own answer is about the network alone.
    if (answered && (!text_equal(result->command, "survey") || result->cluster))
        return;
    struct selection headlines = select_where(result, is_finished_headline);
    struct groups places = group_by(&headlines, PLACE_TRAITS);
    FOR_EACH (place, places)
        if (!answered || place.items[0]->resource == RESOURCE_DISK)
            add_place(page, &place);
    if (text_equal(result->command, "topo"))
        FOR_EACH (machine, result->machines)
            if (machine->cores)
                add_machine(page, machine);
    groups_free(&places);
    free(headlines.items);
}
