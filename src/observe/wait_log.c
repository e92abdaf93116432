#include "observe/wait_log.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define MAX_RECORDS 2000
// After a fold, so many keep their own file or peer, and so many their own group of threads.
#define KEPT_WHILE_RECORDING 400
#define KEPT_AT_THE_END 60
#define MAX_CREDITS 8
// A file with less of the time of its kind than this is not worth its own name.
#define NAMED_FILE_SHARE 0.05
#define OTHER_THREADS "(others)"
#define NAME_BYTES 64

void thread_group_name(const char *name, char *group, size_t size)
{
    size_t length = strlen(name);
    size_t stem = length;
    while (stem > 0 && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    // The number in "bzip2" or "python3" is part of the name.
    const size_t before_number = stem;
    while (stem > 0 && strchr("-_#/: .", name[stem - 1]))
        stem--;
    if (stem > 0 && stem < before_number)
        length = stem;
    snprintf(group, size, "%.*s", (int)length, name);
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

// Sites that differ only in `where` have the same family.
static char *site_key(const struct wait_site *site, bool family)
{
    return text_format("%s\n%d %d %d%d%d\n%s\n%s\n%s", or_empty(site->group), site->kind,
                       site->direction, site->serving, site->loopback, site->direct,
                       or_empty(site->call), or_empty(site->mount),
                       family ? "" : or_empty(site->where));
}

static size_t place_site(struct text_map *map, const struct wait_site *site, bool family)
{
    char *key = site_key(site, family);
    const size_t position = text_map_place(map, key);
    free(key);
    return position;
}

static struct wait_site copy_site(const struct wait_site *site)
{
    struct wait_site copy = *site;
    copy.group = text_copy(site->group);
    copy.call = text_copy(site->call);
    copy.where = text_copy(site->where);
    copy.mount = text_copy(site->mount);
    return copy;
}

static void add_figure(double *total, double more)
{
    if (more > 0)
        *total = known(*total) ? *total + more : more;
}

static void add_amounts(struct wait_record *record, struct wait_amounts amounts)
{
    add_figure(&record->seconds, amounts.seconds);
    add_figure(&record->cpu_seconds, amounts.cpu_seconds);
    add_figure(&record->timed_out_seconds, amounts.timed_out_seconds);
    add_figure(&record->calls, amounts.calls);
    add_figure(&record->blocks, amounts.blocks);
    add_figure(&record->bytes, amounts.bytes);
    add_figure(&record->samples, amounts.samples);
}

static void add_to_interval(struct wait_record *record, size_t interval, double seconds)
{
    while (record->intervals.count <= interval)
        LIST_PUSH(record->intervals, 0);
    record->intervals.items[interval] += seconds;
}

// Makes `where` stand for `other` too: the directory that holds both files, or else nothing.
static void widen(char **where, const char *other)
{
    if (text_equal(*where, other))
        return;
    size_t shared = 0;
    for (size_t i = 0; *where && other && (*where)[i] && (*where)[i] == other[i]; i++)
        if (other[i] == '/')
            shared = i + 1;
    char *directory = shared && other[0] == '/' ? text_format("%.*s*", (int)shared, other) : NULL;
    free(*where);
    *where = directory;
}

static bool same_family(const struct wait_site *a, const struct wait_site *b)
{
    return a->kind == b->kind && a->serving == b->serving && text_equal(a->group, b->group) &&
           text_equal(a->call, b->call) && text_equal(a->mount, b->mount);
}

static void add_credit(struct wait_record *record, const struct wait_site *cause, double seconds)
{
    struct wait_credit *nearest = NULL;
    FOR_EACH (credit, record->behind) {
        if (!same_family(&credit->site, cause))
            continue;
        if (text_equal(credit->site.where, cause->where)) {
            credit->seconds += seconds;
            return;
        }
        if (!nearest || credit->seconds < nearest->seconds)
            nearest = credit;
    }
    if (nearest && record->behind.count >= MAX_CREDITS) {
        widen(&nearest->site.where, cause->where);
        nearest->seconds += seconds;
        return;
    }
    struct wait_credit *credit = schema_append(&wait_credit_schema, &record->behind);
    *credit = (struct wait_credit){copy_site(cause), seconds};
}

// Frees `from`.
static void merge_records(struct wait_record *into, struct wait_record *from)
{
    widen(&into->site.where, from->site.where);
    add_amounts(into,
                (struct wait_amounts){from->seconds, from->cpu_seconds, from->timed_out_seconds,
                                      from->calls, from->blocks, from->bytes, from->samples});
    for (size_t i = 0; i < from->intervals.count; i++)
        add_to_interval(into, i, from->intervals.items[i]);
    FOR_EACH (credit, from->behind)
        add_credit(into, &credit->site, credit->seconds);
    schema_free(&wait_record_schema, from);
}

// Time, and what the bytes would take on a fast disk: a file that never blocks may still matter.
static double weight_of(const struct wait_record *record)
{
    return record->seconds + (known(record->bytes) ? record->bytes / 1e9 : 0);
}

static int heavier_first(const void *a, const void *b)
{
    const double first = weight_of(*(struct wait_record *const *)a);
    const double second = weight_of(*(struct wait_record *const *)b);
    return (first < second) - (first > second);
}

// Puts the records of `log` in again, merging those whose sites or families are now the same.
static void refile(struct wait_log *log, const bool *by_family)
{
    const struct wait_list old = log->records;
    log->records = (struct wait_list){0};
    text_map_free(&log->positions);
    for (size_t i = 0; i < old.count; i++) {
        struct wait_record *record = old.items[i];
        const size_t at = place_site(&log->positions, &record->site, by_family && by_family[i]);
        if (at == log->records.count)
            LIST_PUSH(log->records, record);
        else
            merge_records(log->records.items[at], record);
    }
    free(old.items);
}

static void sort_records(struct wait_log *log)
{
    if (log->records.count > 1)
        qsort(log->records.items, log->records.count, sizeof(void *), heavier_first);
}

static void fold(struct wait_log *log, size_t kept, double named_share)
{
    sort_records(log);
    double totals[WAIT_KINDS] = {0};
    FOR_EACH (record, log->records)
        totals[record->site.kind] += weight_of(record);
    bool *minor = alloc_zeroed(log->records.count + 1, sizeof *minor);
    for (size_t i = 0; i < log->records.count; i++) {
        const struct wait_record *record = log->records.items[i];
        minor[i] = i >= kept || (record->site.mount &&
                                 weight_of(record) < named_share * totals[record->site.kind]);
    }
    refile(log, minor);
    free(minor);
    sort_records(log);
    for (size_t i = 2 * kept; i < log->records.count; i++) {
        struct wait_site *site = &log->records.items[i]->site;
        text_set(&site->group, OTHER_THREADS);
        if (!site->mount)
            widen(&site->where, NULL);
    }
    refile(log, NULL);
}

static struct wait_record *find_record(struct wait_log *log, const struct wait_site *site)
{
    if (log->records.count >= MAX_RECORDS && log->records.count % KEPT_WHILE_RECORDING == 0)
        fold(log, KEPT_WHILE_RECORDING, 0);
    char group[NAME_BYTES];
    thread_group_name(or_empty(site->group), group, sizeof group);
    struct wait_site grouped = *site;
    grouped.group = group;
    const size_t at = place_site(&log->positions, &grouped, false);
    if (at == log->records.count) {
        struct wait_record *record = schema_append(&wait_record_schema, &log->records);
        record->site = copy_site(&grouped);
        record->seconds = 0;
    }
    return log->records.items[at];
}

void wait_log_add(struct wait_log *log, const struct wait_site *site, struct wait_amounts amounts)
{
    struct wait_record *record = find_record(log, site);
    add_amounts(record, amounts);
    if (amounts.seconds > 0)
        add_to_interval(record, log->interval, amounts.seconds);
}

void wait_log_credit(struct wait_log *log, const struct wait_site *site,
                     const struct wait_site *cause, double seconds)
{
    char group[NAME_BYTES];
    thread_group_name(or_empty(cause->group), group, sizeof group);
    struct wait_site grouped = *cause;
    grouped.group = group;
    if (seconds > 0)
        add_credit(find_record(log, site), &grouped, seconds);
}

void wait_log_next_interval(struct wait_log *log, bool halved)
{
    log->interval++;
    if (!halved)
        return;
    log->interval /= 2;
    FOR_EACH (record, log->records) {
        struct number_list *times = &record->intervals;
        for (size_t i = 0; i < times->count; i++)
            times->items[i / 2] = times->items[i] + (i % 2 ? times->items[i / 2] : 0);
        times->count = (times->count + 1) / 2;
    }
}

void wait_log_finish(struct wait_log *log, size_t intervals, struct wait_list *waits)
{
    fold(log, KEPT_AT_THE_END, NAMED_FILE_SHARE);
    sort_records(log);
    FOR_EACH (record, log->records) {
        struct number_list *times = &record->intervals;
        if (times->count == 0 || intervals == 0)
            continue;
        add_to_interval(record, intervals - 1, 0);
        for (; times->count > intervals; times->count--)
            times->items[times->count - 2] += times->items[times->count - 1];
    }
    *waits = log->records;
    text_map_free(&log->positions);
    *log = (struct wait_log){0};
}
