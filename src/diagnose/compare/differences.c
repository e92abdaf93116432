// What differed between the two sides besides their figures.
#include "diagnose/compare/match.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "model/disk_detail.h"
#include "model/ingest_detail.h"
#include "model/machine.h"
#include "model/mount_option.h"
#include "model/mount_path.h"
#include "model/net_detail.h"
#include "model/source.h"
#include "model/text_map.h"

#include <string.h>

#define MAX_SUBJECTS_NAMED 2

enum fact_kind {
    FACT_VALUE, // a side that does not say is not thereby different
    FACT_NAME,  // the same, for a value that is private
    FACT_SET,   // only what one side has and the other lacks is shown
};

// The values that one thing had on each side.
struct fact {
    const char *what;
    enum fact_kind kind;
    struct text_list values[SIDES];
    bool stated[SIDES];
};

// The facts about one subject: a match, or the machines.
struct fact_list {
    LIST(struct fact) list;
    enum side side; // the one being gathered
};

// Differences that read the same are listed once, with all of their subjects.
struct fact_table {
    struct comparison *comparison;
    struct text_map positions;
    LIST(struct text_list) subjects;
    size_t paired_count;
};

// NULL says that a set was looked at, even if it proves empty.
static void note(struct fact_list *facts, enum fact_kind kind, const char *what, const char *value)
{
    size_t i = 0;
    while (i < facts->list.count && !text_equal(facts->list.items[i].what, what))
        i++;
    if (i == facts->list.count)
        LIST_PUSH(facts->list, {what, kind});
    struct fact *fact = &facts->list.items[i];
    fact->stated[facts->side] |= value || kind == FACT_SET;
    text_list_add_new(&fact->values[facts->side], value);
}

static void note_and_free(struct fact_list *facts, enum fact_kind kind, const char *what,
                          char *value)
{
    note(facts, kind, what, value);
    free(value);
}

static void note_count(struct fact_list *facts, const char *what, uint64_t count)
{
    note(facts, FACT_VALUE, what, count ? format_whole((double)count).text : NULL);
}

static struct text_list missing_from(const struct text_list *values, const struct text_list *others)
{
    struct text_list missing = {0};
    FOR_EACH (value, *values)
        if (!text_list_has(others, value))
            text_list_add(&missing, value);
    return missing;
}

static void enter(struct fact_table *log, const struct fact *fact, const struct text_list *shown,
                  const char *subject)
{
    char *key = text_copy(fact->what);
    for (enum side side = 0; side < SIDES; side++)
        FOR_EACH (value, shown[side])
            text_append(&key, " %d %zu:%s", side, strlen(value), value);
    const size_t position = text_map_place(&log->positions, key);
    free(key);
    if (position == log->subjects.count) {
        LIST_PUSH(log->subjects, {0});
        struct difference *entry = schema_append(&difference_schema, &log->comparison->differences);
        entry->what = text_copy(fact->what);
        FOR_EACH (value, shown[SIDE_OLD])
            text_list_add(fact->kind == FACT_NAME ? &entry->old_names : &entry->old, value);
        FOR_EACH (value, shown[SIDE_NEW])
            text_list_add(fact->kind == FACT_NAME ? &entry->new_names : &entry->new, value);
    }
    if (subject)
        text_list_add(&log->subjects.items[position], subject);
}

// Enters the facts that differ, and frees them all.
static void settle(struct fact_table *log, struct fact_list *facts, const char *subject)
{
    FOR_EACH (fact, facts->list) {
        struct text_list own[SIDES] = {
            missing_from(&fact.values[SIDE_OLD], &fact.values[SIDE_NEW]),
            missing_from(&fact.values[SIDE_NEW], &fact.values[SIDE_OLD]),
        };
        if (fact.stated[SIDE_OLD] && fact.stated[SIDE_NEW] &&
            own[SIDE_OLD].count + own[SIDE_NEW].count > 0)
            enter(log, &fact, fact.kind == FACT_SET ? own : fact.values, subject);
        for (enum side side = 0; side < SIDES; side++) {
            text_list_free(&own[side]);
            text_list_free(&fact.values[side]);
        }
    }
    free(facts->list.items);
}

static void note_machine(struct fact_list *facts, const struct machine *machine)
{
    note(facts, FACT_NAME, "host", machine->host);
    note(facts, FACT_VALUE, "kernel", machine->kernel);
    note(facts, FACT_VALUE, "processor", machine->cpu_model);
    note_count(facts, "CPUs", machine->threads);
    note(facts, FACT_VALUE, "memory",
         known(machine->memory_bytes) ? format_size(machine->memory_bytes).text : NULL);
    note(facts, FACT_VALUE, "governor", machine->governor);
    note(facts, FACT_VALUE, "platform", machine->platform);
    note(facts, FACT_SET, "hypervisor", machine->hypervisor);
    note(facts, FACT_SET, "container", machine->container);
    note(facts, FACT_SET, "cgroup limits", NULL);
    FOR_EACH (limit, machine->limits)
        note_and_free(facts, FACT_SET, "cgroup limits", limit_describe(limit));
}

static void note_result(struct fact_list *facts, const struct result *result)
{
    FOR_EACH (machine, result->machines)
        note_machine(facts, machine);
    // An import carries the version that read it, which says nothing about the run.
    if (!text_equal(result->command, "import"))
        note(facts, FACT_VALUE, "ioceil", result->version);
    note(facts, FACT_SET, "findings", NULL);
    FOR_EACH (finding, result->findings)
        if (finding->severity >= SEVERITY_WARNING)
            note(facts, FACT_SET, "findings", finding->id);
}

static const struct machine *machine_of(const struct result_files *side,
                                        const struct measurement *run)
{
    FOR_EACH (result, side->results) {
        if (result_measurement(result, run->id) != run)
            continue;
        FOR_EACH (machine, result->machines)
            if (result->machines.count == 1 || text_equal(machine->host, run->host))
                return machine;
    }
    return NULL;
}

static const struct mount *mount_of(const struct machine *machine, const struct measurement *run)
{
    const char *path = run->disk && run->disk->mount ? run->disk->mount : run->target;
    return mount_holding(machine, path);
}

static void note_storage(struct fact_list *facts, const struct machine *machine,
                         const struct mount *mount)
{
    note(facts, FACT_VALUE, "file system", mount->type);
    struct text_list options = {0};
    text_split(mount->options ? mount->options : "", ",", &options);
    FOR_EACH (option, options)
        note(facts, FACT_SET, "mount options", mount_option_is_private(option) ? NULL : option);
    text_list_free(&options);
    note(facts, FACT_VALUE, "device", mount->device);
    FOR_EACH (name, mount->disks) {
        const struct block_device *disk = device_find(&machine->devices, name);
        if (!disk)
            continue;
        note(facts, FACT_VALUE, "disk model", disk->model);
        note(facts, FACT_VALUE, "scheduler", disk->scheduler);
        note(facts, FACT_VALUE, "write cache", disk->write_cache);
        note_count(facts, "queue size", disk->queue_depth);
    }
}

static void note_disk(struct fact_list *facts, const struct disk_detail *disk)
{
    note(facts, FACT_SET, "polling", disk->polled ? "--poll" : NULL);
    note(facts, FACT_SET, "polling", disk->sqpoll ? "--sqpoll" : NULL);
    note(facts, FACT_VALUE, "file system", disk->file_system);
    note(facts, FACT_VALUE, "device", disk->device);
    note(facts, FACT_VALUE, "span",
         disk->span_bytes > 0 ? format_size(disk->span_bytes).text : NULL);
}

static void note_network(struct fact_list *facts, const struct net_detail *net)
{
    note(facts, FACT_VALUE, "protocol", net->protocol);
    note(facts, FACT_VALUE, "address family", net->family);
    note(facts, FACT_VALUE, "interface", net->local.interface);
    note_count(facts, "MTU", net->local.mtu);
    note(facts, FACT_VALUE, "congestion control", net->local.tcp.congestion);
    note(facts, FACT_VALUE, "receiver", net->discard ? "discards" : "copies");
}

static void note_ingest(struct fact_list *facts, const struct ingest_detail *ingest)
{
    // It is measured on random data, so it differs a little from run to run.
    const double share = round(fmax(ingest->compressibility, 0) * 20) / 20;
    note(facts, FACT_VALUE, "gzip can remove", format_percent(share).text);
    note(facts, FACT_NAME, "sample", ingest->sample);
    note(facts, FACT_NAME, "sizes from", ingest->sizes_from);
}

static void note_run(struct fact_list *facts, const struct result_files *side,
                     const struct measurement *run)
{
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        note_and_free(facts, trait < FIRST_WORK_TRAIT ? FACT_NAME : FACT_VALUE, trait_title(trait),
                      trait_text(run, trait));
    note(facts, FACT_VALUE, "engine", run->engine);
    note(facts, FACT_VALUE, "tool", run->source ? run->source->tool : "ioceil");
    note(facts, FACT_VALUE, "tool version", run->source ? run->source->version : NULL);
    note_count(facts, "objects", run->objects);
    if (run->cpus.count > 0 && !(traits_searched(run) & TRAIT_BIT(TRAIT_WORKERS)))
        note_and_free(facts, FACT_VALUE, "pinned to",
                      cpu_list_format(run->cpus.items, run->cpus.count));
    note(facts, FACT_VALUE, "limit", run->limit ? cause_names[run->limit] : NULL);
    if (run->disk)
        note_disk(facts, run->disk);
    if (run->net)
        note_network(facts, run->net);
    if (run->ingest)
        note_ingest(facts, run->ingest);
    const struct machine *machine = run->resource == RESOURCE_DISK ? machine_of(side, run) : NULL;
    const struct mount *mount = machine ? mount_of(machine, run) : NULL;
    if (mount)
        note_storage(facts, machine, mount);
}

static char *subject_text(const struct text_list *subjects, size_t paired_count)
{
    if (subjects->count == 0 || subjects->count >= paired_count)
        return NULL;
    return subjects->count <= MAX_SUBJECTS_NAMED
               ? text_join(subjects, "; ")
               : text_format("%zu of %zu tests", subjects->count, paired_count);
}

void list_differences(struct comparison *comparison, const struct result_files sides[SIDES],
                      const struct matches *matches)
{
    struct fact_table log = {comparison};
    struct fact_list overall = {0};
    for (overall.side = 0; overall.side < SIDES; overall.side++)
        FOR_EACH (result, sides[overall.side].results)
            note_result(&overall, result);
    settle(&log, &overall, NULL);

    FOR_EACH (match, *matches) {
        if (!match_is_paired(&match))
            continue;
        log.paired_count++;
        struct fact_list facts = {0};
        for (facts.side = 0; facts.side < SIDES; facts.side++)
            FOR_EACH (run, match.runs[facts.side])
                note_run(&facts, &sides[facts.side], run);
        settle(&log, &facts, match.label);
    }
    for (size_t i = 0; i < log.subjects.count; i++) {
        comparison->differences.items[i]->subject =
            subject_text(&log.subjects.items[i], log.paired_count);
        text_list_free(&log.subjects.items[i]);
    }
    free(log.subjects.items);
    text_map_free(&log.positions);
}
