#include "report/html/answer.h"

#include "base/text.h"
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

// "/mnt reaches 119 MB/s in seq-write and 3.01k IOPS in rand-read."
static void add_place(struct page *page, const struct selection *runs)
{
    char *answer = traits_label(runs->items[0], PLACE_TRAITS & ~TRAIT_BIT(TRAIT_HOST));
    const bool paced = is_paced(runs->items[0]);
    text_append(&answer, "%s %s", *answer ? "" : "This machine", paced ? "carried" : "reaches");
    struct groups tests = group_by(runs, TRAIT_BIT(TRAIT_TEST));
    enum cause limit = runs->items[0]->limit;
    for (size_t i = 0; i < tests.count; i++) {
        const struct measurement *best = fastest_of(&tests.items[i]);
        const char *link = i + 1 < tests.count ? "," : " and";
        text_append(&answer, "%s %s%s in %s%s", i ? link : "",
                    tests.items[i].count > 1 ? "up to " : "", format_rate_of(best).text,
                    best->test ? best->test : "its test",
                    best->trust == TRUST_SUSPECT ? " (suspect)" : "");
        if (paced && known(best->latency_ns.p99))
            text_append(&answer, " at a p99 of %s", format_ns(best->latency_ns.p99).text);
        // A commit waits for its sync whatever limits the rest.
        if (best->limit != limit && best->limit != CAUSE_SYNC)
            limit = CAUSE_ABSENT;
    }
    if (limit == CAUSE_NONE)
        limit = CAUSE_ABSENT;
    page_add(page, BLOCK_ANSWER, "%s%s%s.", answer, limit ? "; the limit is " : "",
             cause_names[limit]);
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
