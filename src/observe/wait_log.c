#include "observe/wait_log.h"

#include "base/text.h"
#include "model/mount_path.h"

#include <stdio.h>
#include <string.h>

#define MAX_RECORDS 2000
// After a fold, so many keep their own file or peer, and so many their own group of threads.
#define KEPT_WHILE_RECORDING 400
#define KEPT_AT_THE_END 60
#define MAX_QUEUES 8
// A file with less of the time of its kind than this is not worth its own name.
#define NAMED_FILE_SHARE 0.05
#define OWN_TIME_WEIGHT 1e-3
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

static void add_to_interval(struct wait_record *record, size_t interval, double seconds)
{
    while (record->intervals.count <= interval)
        LIST_PUSH(record->intervals, 0);
    record->intervals.items[interval] += seconds;
}

static bool same_family(const struct wait_site *a, const struct wait_site *b)
{
    return a->kind == b->kind && a->serving == b->serving && text_equal(a->group, b->group) &&
           text_equal(a->call, b->call) && text_equal(a->mount, b->mount);
}

static void add_queue(struct wait_record *record, const struct wait_site *waiting, double seconds)
{
    struct wait_queue *nearest = NULL;
    FOR_EACH (queue, record->queues) {
        if (!same_family(&queue->site, waiting))
            continue;
        if (text_equal(queue->site.where, waiting->where)) {
            queue->seconds += seconds;
            return;
        }
        if (!nearest || queue->seconds < nearest->seconds)
            nearest = queue;
    }
    if (nearest && record->queues.count >= MAX_QUEUES) {
        path_widen(&nearest->site.where, waiting->where);
        nearest->seconds += seconds;
        return;
    }
    struct wait_queue *queue = schema_append(&wait_queue_schema, &record->queues);
    *queue = (struct wait_queue){copy_site(waiting), seconds};
}

// Frees `from`.
static void merge_records(struct wait_record *into, struct wait_record *from)
{
    path_widen(&into->site.where, from->site.where);
    add_figure(&into->seconds, from->seconds);
    add_figure(&into->calls, from->calls);
    add_figure(&into->wall_seconds, from->wall_seconds);
    add_figure(&into->idle_seconds, from->idle_seconds);
    add_figure(&into->occupied_seconds, from->occupied_seconds);
    add_figure(&into->samples, from->samples);
    for (size_t i = 0; i < from->intervals.count; i++)
        add_to_interval(into, i, from->intervals.items[i]);
    FOR_EACH (queue, from->queues)
        add_queue(into, &queue->site, queue->seconds);
    schema_free(&wait_record_schema, from);
}

// Threads that only wait for others have much time of their own, and none of the run's.
static double weight_of(const struct wait_record *record)
{
    return fmax(record->wall_seconds, 0) + fmax(record->idle_seconds, 0) +
           OWN_TIME_WEIGHT * record->seconds;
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
            path_widen(&site->where, NULL);
    }
    refile(log, NULL);
}

static void fold_if_full(struct wait_log *log)
{
    if (log->records.count >= MAX_RECORDS)
        fold(log, KEPT_WHILE_RECORDING, 0);
}

static struct wait_site with_group(const struct wait_site *site, char group[NAME_BYTES])
{
    thread_group_name(or_empty(site->group), group, NAME_BYTES);
    struct wait_site grouped = *site;
    grouped.group = group;
    return grouped;
}

static struct wait_record *find_record(struct wait_log *log, const struct wait_site *site)
{
    char group[NAME_BYTES];
    const struct wait_site grouped = with_group(site, group);
    const size_t at = place_site(&log->positions, &grouped, false);
    if (at == log->records.count) {
        struct wait_record *record = schema_append(&wait_record_schema, &log->records);
        record->site = copy_site(&grouped);
        record->seconds = 0;
    }
    return log->records.items[at];
}

void wait_log_add(struct wait_log *log, const struct wait_site *site, double seconds, double calls)
{
    fold_if_full(log);
    struct wait_record *record = find_record(log, site);
    add_figure(&record->seconds, seconds);
    add_figure(&record->calls, calls);
}

// What a thread's state says about where the application's time goes. An instant belongs to the
// threads of the highest rank that it has.
enum rank {
    RANK_PASSIVE, // it waits for another thread or process, or for anything
    RANK_RESTING, // for a timer, a terminal or a request
    RANK_WORKING, // for a CPU, a device or a peer's answer
};

static bool holds_lock(const struct thread_state *thread)
{
    return thread->waiters > 0 && thread->queue.kind == WAIT_LOCK;
}

static enum rank rank_of(const struct thread_state *thread)
{
    const struct wait_site *site = &thread->site;
    switch (site->kind) {
    case WAIT_LOCK:
    case WAIT_CHILD:
    case WAIT_PIPE:
        return RANK_PASSIVE;
    case WAIT_SLEEP:
        return holds_lock(thread) ? RANK_WORKING : RANK_RESTING;
    case WAIT_TERMINAL:
    case WAIT_STOPPED:
        return RANK_RESTING;
    case WAIT_EVENTS:
    case WAIT_RECEIVE:
        if (site->serving)
            return holds_lock(thread) ? RANK_WORKING : RANK_RESTING;
        return site->where && !thread->dormant ? RANK_WORKING : RANK_PASSIVE;
    case WAIT_SEND:
        return site->where ? RANK_WORKING : RANK_PASSIVE;
    case WAIT_OTHER:
        return thread->dormant ? RANK_PASSIVE : RANK_WORKING;
    default:
        return RANK_WORKING;
    }
}

bool thread_is_working(const struct thread_state *thread)
{
    return rank_of(thread) == RANK_WORKING;
}

void wait_log_instant(struct wait_log *log, const struct thread_state *threads, size_t count,
                      double seconds)
{
    fold_if_full(log);
    double weights[RANK_WORKING + 1] = {0};
    enum rank highest = RANK_PASSIVE;
    for (size_t i = 0; i < count; i++) {
        const enum rank rank = rank_of(&threads[i]);
        weights[rank] += 1 + (double)threads[i].waiters;
        highest = MAX(highest, rank);
    }
    LIST(struct wait_record *) occupied = {0};
    for (size_t i = 0; i < count; i++) {
        const struct thread_state *thread = &threads[i];
        if (rank_of(thread) < highest)
            continue;
        struct wait_record *record = find_record(log, &thread->site);
        const double share = seconds * (1 + (double)thread->waiters) / weights[highest];
        add_figure(highest == RANK_WORKING ? &record->wall_seconds : &record->idle_seconds, share);
        if (highest == RANK_WORKING)
            add_to_interval(record, log->interval, share);
        if (thread->waiters > 0) {
            char group[NAME_BYTES];
            const struct wait_site queue = with_group(&thread->queue, group);
            add_queue(record, &queue, seconds * (double)thread->waiters);
        }
        bool counted = false;
        FOR_EACH (other, occupied)
            counted |= other == record;
        if (!counted)
            LIST_PUSH(occupied, record);
    }
    FOR_EACH (record, occupied) {
        add_figure(&record->occupied_seconds, seconds);
        add_figure(&record->samples, 1);
    }
    free(occupied.items);
}

void wait_log_join(struct wait_log *log, size_t interval)
{
    FOR_EACH (record, log->records) {
        struct number_list *times = &record->intervals;
        if (times->count <= interval + 1)
            continue;
        times->items[interval] += times->items[interval + 1];
        memmove(&times->items[interval + 1], &times->items[interval + 2],
                (--times->count - interval - 1) * sizeof(double));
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
