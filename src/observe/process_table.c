#include "observe/process_table.h"

#include "base/clock.h"
#include "observe/open_files.h"

#include <string.h>
#include <unistd.h>

// Dirty pages are written within about half a minute; older writes went somewhere else.
#define WRITEBACK_SECONDS 30.0
#define PLACE_MEMORY_SECONDS 30.0
#define NOTABLE_BYTES 32e3

static double cpu_seconds_of(pid_t pid)
{
    // The kernel's encoding of a process's clock; clock_getcpuclockid would add a system call.
    const clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | 2);
    struct timespec time;
    return clock_gettime(clock, &time) < 0 ? NAN : (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int by_pid(const void *a, const void *b)
{
    return ((const struct process_entry *)a)->pid - ((const struct process_entry *)b)->pid;
}

static struct process_entry *find(const struct process_table *processes, pid_t pid)
{
    const struct process_entry key = {.pid = pid};
    return processes->entries.count == 0 ? NULL
                                         : bsearch(&key, processes->entries.items,
                                                   processes->entries.count, sizeof key, by_pid);
}

// A parent's totals jump by all that a child ever did when it reaps that child.
static void bequeath(const struct process_table *processes, struct process_entry *child,
                     const double *own_seconds)
{
    child->gone = true;
    struct process_entry *parent = find(processes, child->parent);
    // A whole chain can end between two looks, and then all of it arrives at the first survivor.
    for (size_t steps = 0; parent && !known(own_seconds[parent - processes->entries.items]);
         steps++)
        parent = steps < processes->entries.count ? find(processes, parent->parent) : NULL;
    if (!parent)
        return;
    parent->owed.cpu_seconds += child->totals.cpu_seconds;
    parent->owed.read_bytes += child->totals.read_bytes;
    parent->owed.write_bytes += child->totals.write_bytes;
    FOR_EACH (place, child->places)
        if (!text_list_has(&parent->places, place))
            text_list_add(&parent->places, place);
}

static double growth(double now, double *total, double *owed)
{
    const double grown = fmax(now - *total, 0);
    const double repaid = fmin(grown, *owed);
    *total = known(now) ? now : *total;
    // A parent that ignores its children never gets their totals.
    *owed = (*owed - repaid) / 2;
    return grown - repaid;
}

static void locate(struct process_table *processes, struct process_entry *entry, double now)
{
    struct text_list places = {0};
    entry->places_complete = open_files_places(processes->places, entry->pid, &places);
    // A job that goes through many files may have none open at the moment.
    if (now - entry->placed_at < PLACE_MEMORY_SECONDS) {
        FOR_EACH (place, entry->places)
            if (!text_list_has(&places, place))
                text_list_add(&places, place);
    } else {
        entry->placed_at = now;
    }
    text_list_free(&entry->places);
    entry->places = places;
}

static double rate_now(const struct process_table *processes, double amount, double old_rate,
                       double seconds)
{
    const double recent = processes->changed_seconds;
    if (recent <= 0 || recent >= seconds)
        return amount / seconds;
    return fmax(amount - old_rate * (seconds - recent), 0) / recent;
}

static void update(struct process_table *processes, struct process_entry *entry, double own_seconds,
                   double now)
{
    struct task_status status;
    if (!task_status_read(entry->pid, 0, &status))
        return;
    memcpy(entry->name, status.name, sizeof entry->name);
    entry->parent = status.parent;
    entry->threads = status.threads;
    entry->kernel_thread = status.kernel_thread;
    entry->own_seconds = own_seconds;
    const double seconds = now - fmax(entry->read_at, processes->taken_at);
    const double used = growth(own_seconds + status.children_seconds, &entry->totals.cpu_seconds,
                               &entry->owed.cpu_seconds);
    const double most = fmax(used / seconds, status.threads);
    entry->cpu_share = processes->taken_at > 0
                           ? fmin(rate_now(processes, used, entry->cpu_share, seconds), most)
                           : 0;
    if (status.kernel_thread)
        return;

    const struct task_io io = task_io_read(entry->pid, 0);
    entry->hidden = !known(io.read_bytes) && status.state != 'Z' && status.state != 'X' &&
                    known(cpu_seconds_of(entry->pid));
    const double read = growth(io.read_bytes, &entry->totals.read_bytes, &entry->owed.read_bytes);
    const double written =
        growth(io.write_bytes, &entry->totals.write_bytes, &entry->owed.write_bytes);
    if (processes->taken_at == 0)
        return;
    entry->read_bytes_per_second = rate_now(processes, read, entry->read_bytes_per_second, seconds);
    entry->unplaced_write_bytes += written;
    if (read + written >= (entry->kinship == KIN_VICTIM ? 1 : NOTABLE_BYTES) &&
        (processes->whole || entry->places.count == 0))
        locate(processes, entry, now);
}

static void trace_kinship(const struct process_table *processes)
{
    // Pids wrap round, so a child can come before its parent.
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < processes->entries.count; i++) {
            struct process_entry *entry = &processes->entries.items[i];
            const struct process_entry *parent = find(processes, entry->parent);
            if (parent && parent->kinship > entry->kinship) {
                entry->kinship = parent->kinship;
                changed = true;
            }
        }
    }
}

static void admit_newcomers(struct process_table *processes, double now)
{
    struct pid_list pids = {0};
    struct pid_list fresh = {0};
    process_list_all(&pids);
    FOR_EACH (pid, pids) {
        struct process_entry *entry = find(processes, pid);
        if (!entry) {
            LIST_PUSH(fresh, pid);
        } else if (entry->gone) {
            text_list_free(&entry->places);
            *entry = (struct process_entry){.pid = pid, .own_seconds = -1, .placed_at = now};
        }
    }
    FOR_EACH (pid, fresh) {
        struct process_entry entry = {.pid = pid, .own_seconds = -1, .placed_at = now};
        if (processes->taken_at == 0 && pid == processes->victim)
            entry.kinship = KIN_VICTIM;
        if (processes->taken_at == 0 && pid == getpid())
            entry.kinship = KIN_OURS;
        LIST_PUSH(processes->entries, entry);
    }
    if (fresh.count > 0)
        qsort(processes->entries.items, processes->entries.count, sizeof(struct process_entry),
              by_pid);
    free(pids.items);
    free(fresh.items);
}

static void drop_departed(struct process_table *processes)
{
    size_t kept = 0;
    FOR_EACH (entry, processes->entries) {
        if (entry.gone && entry.unplaced_write_bytes < NOTABLE_BYTES)
            text_list_free(&entry.places);
        else
            processes->entries.items[kept++] = entry;
    }
    processes->entries.count = kept;
}

void process_table_read(struct process_table *processes, double changed_seconds)
{
    processes->changed_seconds = changed_seconds;
    processes->whole = true;
    const double now = seconds_of(clock_ns());
    admit_newcomers(processes, now);
    double *own = alloc_zeroed(processes->entries.count + 1, sizeof *own);
    const double fading = exp((processes->taken_at - now) / WRITEBACK_SECONDS);
    for (size_t i = 0; i < processes->entries.count; i++) {
        struct process_entry *entry = &processes->entries.items[i];

        entry->unplaced_write_bytes *= fading;
        own[i] = entry->gone ? NAN : cpu_seconds_of(entry->pid);
        if (!(own[i] > entry->own_seconds))
            entry->cpu_share = entry->read_bytes_per_second = 0;
    }
    for (size_t i = 0; i < processes->entries.count; i++) {
        struct process_entry *entry = &processes->entries.items[i];
        // A clock that went back belongs to another process with the same pid.
        if (!entry->gone && !(own[i] >= entry->own_seconds))
            bequeath(processes, entry, own);
    }
    for (size_t i = 0; i < processes->entries.count; i++)
        if (own[i] > processes->entries.items[i].own_seconds)
            update(processes, &processes->entries.items[i], own[i], now);
    free(own);
    trace_kinship(processes);
    drop_departed(processes);
    processes->taken_at = now;
}

void process_table_follow_victim(struct process_table *processes)
{
    const double now = seconds_of(clock_ns());
    processes->changed_seconds = 0;
    processes->whole = false;
    for (size_t i = 0; i < processes->entries.count; i++) {
        struct process_entry *entry = &processes->entries.items[i];
        if (entry->kinship != KIN_VICTIM || entry->gone)
            continue;
        const double own = cpu_seconds_of(entry->pid);
        if (own > entry->own_seconds)
            update(processes, entry, own, now);
        else
            entry->cpu_share = entry->read_bytes_per_second = 0;
        entry->read_at = now;
    }
}

void process_table_start(struct process_table *processes, pid_t victim)
{
    *processes = (struct process_table){.victim = victim, .places = place_cache_new()};
    process_table_read(processes, 0);
}

void process_table_free(struct process_table *processes)
{
    FOR_EACH (entry, processes->entries)
        text_list_free(&entry.places);
    free(processes->entries.items);
    place_cache_free(processes->places);
    *processes = (struct process_table){0};
}
