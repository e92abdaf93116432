#include "observe/process_table.h"

#include "base/clock.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// A process's start is given in ticks.
#define TICK_SECONDS 0.01
#define USAGE_FIGURES (sizeof(struct usage) / sizeof(double))

static double *figure(const struct usage *usage, size_t i)
{
    return (double *)((char *)usage + i * sizeof(double));
}

static void usage_add(struct usage *total, const struct usage *more)
{
    for (size_t i = 0; i < USAGE_FIGURES; i++)
        *figure(total, i) += *figure(more, i);
}

static size_t position_of(const struct process_table *table, pid_t pid)
{
    size_t low = 0;
    for (size_t high = table->entries.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (table->entries.items[middle]->pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct process_entry *process_table_find(const struct process_table *table, pid_t pid)
{
    const size_t at = position_of(table, pid);
    return at < table->entries.count && table->entries.items[at]->pid == pid
               ? table->entries.items[at]
               : NULL;
}

static void release(const struct process_table *table, struct process_entry *entry)
{
    if (entry->attachment)
        table->release(table->context, entry->attachment);
}

static struct process_entry *admit(struct process_table *table, pid_t pid)
{
    struct process_entry *entry = process_table_find(table, pid);
    if (entry && !entry->gone)
        return entry;
    if (entry) {
        release(table, entry);
    } else {
        const size_t at = position_of(table, pid);
        LIST_PUSH(table->entries, NULL);
        memmove((void *)&table->entries.items[at + 1], (void *)&table->entries.items[at],
                (table->entries.count - 1 - at) * sizeof(void *));
        entry = table->entries.items[at] = alloc_zeroed(1, sizeof *entry);
    }
    *entry = (struct process_entry){.pid = pid,
                                    .kinship = pid == getpid() ? KIN_OURS : KIN_OTHER,
                                    .clock_seconds = -1,
                                    .read_at = table->read_at};
    return entry;
}

void process_table_adopt(struct process_table *table, pid_t pid)
{
    // ioceil may be among the descendants of the shell that it was asked to watch.
    if (pid == getpid())
        return;
    struct process_entry *entry = admit(table, pid);
    entry->kinship = MAX(entry->kinship, KIN_SUBJECT);
}

// What the kernel has passed on to ioceil from the children that it waited for.
static struct usage reaped_usage(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    const struct usage own = {.io = task_io_read(getpid(), getpid())};
    struct usage all = {(double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
                            (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6,
                        (double)children.ru_majflt, task_io_read(getpid(), 0)};
    for (size_t i = 0; i < USAGE_FIGURES; i++)
        *figure(&all, i) -= *figure(&own, i); // NOLINT(clang-analyzer-core.*): all are set
    return all;
}

bool process_predates(const struct process_table *table, const struct task_status *status)
{
    return !table->launched && status->started_seconds + TICK_SECONDS < table->boot_seconds;
}

static bool is_reaper(const struct process_table *table, const struct process_entry *entry)
{
    return table->launched && entry->pid == getpid();
}

// Leaves in `used` how far its totals grew, which `settle` then corrects.
static void look_at(const struct process_table *table, struct process_entry *entry, double now)
{
    entry->used = (struct usage){0};
    entry->seconds = now - entry->read_at;
    entry->read_at = now;
    const double clock = process_cpu_seconds(entry->pid);
    if (clock == entry->clock_seconds)
        return;
    // A clock that went back belongs to another process with the same pid.
    entry->gone =
        !(clock > entry->clock_seconds) || !task_status_read(entry->pid, 0, &entry->status);
    if (entry->gone)
        return;
    const struct task_status *status = &entry->status;
    struct usage totals = {clock + status->children_seconds, status->major_faults};
    if (is_reaper(table, entry))
        totals = reaped_usage();
    else if (!status->kernel_thread)
        totals.io = task_io_read(entry->pid, 0);
    entry->hidden = !known(totals.io.read_bytes) && status->state != 'Z' && status->state != 'X' &&
                    known(process_cpu_seconds(entry->pid));
    const bool has_past =
        entry->clock_seconds < 0 && (table->read_at == 0 || process_predates(table, status));
    entry->clock_seconds = clock;
    for (size_t i = 0; i < USAGE_FIGURES; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.*): it loses track of the nested struct
        const double grown = fmax(*figure(&totals, i) - *figure(&entry->totals, i), 0);
        *figure(&entry->totals, i) += grown;
        *figure(&entry->used, i) = has_past ? 0 : grown;
    }
}

// A parent's totals jump by all that a child ever did when it reaps that child. A whole chain can
// end between two looks, and then all of it arrives at the first survivor.
static void bequeath(const struct process_table *table, const struct process_entry *child)
{
    struct process_entry *heir = process_table_find(table, child->status.parent);
    for (size_t steps = 0; heir && heir->gone; steps++)
        heir = steps < table->entries.count ? process_table_find(table, heir->status.parent) : NULL;
    if (heir) {
        usage_add(&heir->newly_owed, &child->totals);
        usage_add(&heir->newly_owed, &child->owed);
    }
    FOR_EACH (orphan, table->entries)
        if (orphan->status.parent == child->pid && !orphan->gone)
            task_status_read(orphan->pid, 0, &orphan->status);
}

// A debt lapses after one more look, since a parent that ignores its children never gets it.
static void settle(struct process_entry *entry)
{
    for (size_t i = 0; i < USAGE_FIGURES; i++) {
        const double fresh = *figure(&entry->newly_owed, i);
        const double owed = *figure(&entry->owed, i) + fresh;
        const double repaid = fmin(*figure(&entry->used, i), owed);
        *figure(&entry->used, i) -= repaid;
        *figure(&entry->owed, i) = fmin(owed - repaid, fresh);
    }
    entry->newly_owed = (struct usage){0};
}

static void trace_kinship(const struct process_table *table)
{
    // Pids wrap round, so a child can come before its parent.
    for (bool changed = table->everyone; changed;) {
        changed = false;
        FOR_EACH (entry, table->entries) {
            const struct process_entry *parent = process_table_find(table, entry->status.parent);
            if (parent && parent->kinship > entry->kinship) {
                entry->kinship = parent->kinship;
                changed = true;
            }
        }
    }
}

static void drop_departed(struct process_table *table)
{
    size_t kept = 0;
    FOR_EACH (entry, table->entries) {
        if (entry->gone)
            entry->used = (struct usage){0};
        if (entry->gone && !entry->held) {
            release(table, entry);
            free(entry);
        } else {
            table->entries.items[kept++] = entry;
        }
    }
    table->entries.count = kept;
}

static void admit_newcomers(struct process_table *table, bool all)
{
    struct pid_list pids = {0};
    if (all && table->everyone)
        process_list_all(&pids);
    FOR_EACH (pid, pids)
        admit(table, pid);
    pids.count = 0;
    if (table->cgroup)
        named_cgroup_members(table->cgroup, &pids);
    // Orphans of a command are left to ioceil.
    if (table->launched)
        thread_children(getpid(), getpid(), &pids);
    FOR_EACH (pid, pids)
        process_table_adopt(table, pid);
    free(pids.items);
}

static void read_entries(struct process_table *table, bool all)
{
    const double now = seconds_of(clock_ns());
    drop_departed(table);
    admit_newcomers(table, all);
    // Parents come first, so a child that is reaped in passing is never counted twice.
    LIST(struct process_entry *) read = {0};
    FOR_EACH (entry, table->entries) {
        if (entry->gone || (!all && entry->kinship != KIN_SUBJECT && !entry->followed))
            continue;
        look_at(table, entry, now);
        LIST_PUSH(read, entry);
    }
    FOR_EACH (entry, read)
        if (entry->gone)
            bequeath(table, entry);
    trace_kinship(table);
    FOR_EACH (entry, read) {
        settle(entry);
        if (entry->kinship == KIN_SUBJECT || is_reaper(table, entry))
            usage_add(&table->subject_total, &entry->used);
    }
    free((void *)read.items);
    table->read_at = all ? now : table->read_at;
}

void process_table_read(struct process_table *table)
{
    read_entries(table, true);
}

void process_table_read_subject(struct process_table *table)
{
    read_entries(table, false);
}

void process_table_start(struct process_table *table)
{
    table->boot_seconds = clock_seconds(CLOCK_BOOTTIME);
    if (table->root)
        process_table_adopt(table, table->root);
    if (table->launched)
        admit(table, getpid());
    process_table_read(table);
}

struct pid_list process_table_subject(const struct process_table *table)
{
    struct pid_list pids = {0};
    FOR_EACH (entry, table->entries)
        if (entry->kinship == KIN_SUBJECT && !entry->gone)
            LIST_PUSH(pids, entry->pid);
    return pids;
}

void process_table_free(struct process_table *table)
{
    FOR_EACH (entry, table->entries) {
        release(table, entry);
        free(entry);
    }
    free((void *)table->entries.items);
    table->entries.items = NULL;
    table->entries.count = 0;
}
