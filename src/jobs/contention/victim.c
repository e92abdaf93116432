#include "jobs/contention/victim.h"

#include "base/clock.h"
#include "base/sysfile.h"
#include "base/text.h"
#include "jobs/contention/attribution.h"
#include "jobs/contention/loads.h"
#include "model/mount_path.h"
#include "observe/blocking.h"
#include "topo/cgroup.h"
#include "topo/mount_table.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

// Threads whose place of waiting is read in one look.
#define MAX_EXAMINED 8
#define NOTABLE_BYTES 4e6
#define NOTABLE_REREAD_BYTES_PER_SECOND 100e3

static int by_tid(const void *a, const void *b)
{
    return ((const struct queued_thread *)a)->tid - ((const struct queued_thread *)b)->tid;
}

// A thread that was not there before has waited for an unknown time.
static struct queued_thread last_seen(const struct victim *victim, pid_t tid)
{
    const struct queued_thread key = {.tid = tid, .seconds = NAN};
    const struct queued_thread *found =
        victim->threads.count > 0
            ? bsearch(&key, victim->threads.items, victim->threads.count, sizeof key, by_tid)
            : NULL;
    return found ? *found : key;
}

static bool waits_for_disk(pid_t pid, pid_t tid)
{
    struct task_status status = {0};
    if (!task_status_read(pid, tid, &status) || status.state != 'S')
        return status.state == 'D';
    // Asynchronous I/O is waited for in a sleep that a signal can end.
    struct thread_handle handle = {pid, tid, -1};
    struct blocking blocking;
    const bool waits = thread_blocking(&handle, &blocking) &&
                       (blocking.kind == WAIT_DISK || blocking.kind == WAIT_SYNC || blocking.rings);
    thread_handle_close(&handle);
    return waits;
}

static void read_affinity(pid_t tid, struct cpu_list *cpus)
{
    cpu_set_t allowed;
    if (sched_getaffinity(tid, sizeof allowed, &allowed) < 0)
        return;
    cpus->count = 0;
    for (int cpu = 0; cpu < MIN(CPU_SETSIZE, MAX_CPUS); cpu++)
        if (CPU_ISSET((size_t)cpu, &allowed))
            cpus->ids[cpus->count++] = cpu;
}

void victim_read_threads(struct victim *victim)
{
    const double now = seconds_of(clock_ns());
    __typeof__(victim->threads) threads = {0};
    double longest = -1;
    pid_t most_delayed = 0;
    size_t examined = 0;
    victim->blocked = false;
    FOR_EACH (pid, victim->tree) {
        struct pid_list tids = {0};
        process_threads(pid, &tids);
        FOR_EACH (tid, tids) {
            struct task_schedule schedule;
            if (!task_schedule_read(pid, tid, &schedule))
                continue;
            const struct queued_thread before = last_seen(victim, tid);
            bool blocked = before.blocked;
            if (schedule.wakeups != before.wakeups)
                blocked = !victim->blocked && examined++ < MAX_EXAMINED && waits_for_disk(pid, tid);
            victim->blocked |= blocked;
            LIST_PUSH(threads, {tid, schedule.waiting_seconds, schedule.wakeups, blocked});
            const double waited = schedule.waiting_seconds - before.seconds;
            most_delayed = waited > longest ? tid : most_delayed;
            longest = fmax(longest, waited);
        }
        free(tids.items);
    }
    if (threads.count > 0)
        qsort(threads.items, threads.count, sizeof *threads.items, by_tid);
    free(victim->threads.items);
    victim->threads = threads;
    victim->wait_share = longest >= 0 ? fmin(longest / (now - victim->read_at), 1) : NAN;
    victim->read_at = now;
    if (most_delayed)
        read_affinity(most_delayed, &victim->cpus);
}

void victim_update(struct victim *victim, const struct process_table *processes)
{
    free(victim->tree.items);
    victim->tree = process_table_subject(processes);
    victim->cpu_share = victim->faults_per_second = 0;
    victim->read_bytes_per_second = victim->read_call_bytes_per_second = 0;
    FOR_EACH (entry, processes->entries) {
        if (entry->kinship != KIN_SUBJECT || entry->gone)
            continue;
        const struct process_load *load = load_of(entry);
        victim->cpu_share += load->cpu_share;
        victim->faults_per_second += load->faults_per_second;
        victim->read_bytes_per_second += load->read_bytes_per_second;
        victim->read_call_bytes_per_second += load->read_call_bytes_per_second;
        victim->hidden |= entry->hidden;
    }
}

// Pages that were read again after eviction, from files or from swap.
static double read_refaults(const char *file)
{
    char *text = sysfile_text("%s", file);
    const double pages = sysfile_field(text, "workingset_refault_file") +
                         sysfile_field(text, "workingset_refault_anon");
    free(text);
    return pages;
}

// The victim's own cgroup leaves out the refaults of others, but not every kernel counts them
// there.
static void choose_refault_file(struct victim *victim, pid_t member)
{
    char *directory = cgroup_directory(member, "memory", NULL);
    text_set(&victim->refault_file, "%s/memory.stat", directory ? directory : "/proc");
    if (!known(read_refaults(victim->refault_file)))
        text_set(&victim->refault_file, "/proc/vmstat");
    victim->refault_member = member;
    victim->refaults = read_refaults(victim->refault_file);
    free(directory);
}

// Under a limit, only those who share it can push the victim out.
static bool shares_memory(const struct limit_watch *limits, pid_t pid)
{
    char membership[4096];
    task_file_read(pid, 0, "cgroup", membership, sizeof membership);
    bool limited = false;
    FOR_EACH (followed, limits->limits) {
        if (followed.limit->kind != LIMIT_MEMORY)
            continue;
        limited = true;
        const char *line = strstr(membership, "memory:/") ?: strstr(membership, "0::/");
        char *own =
            line ? text_copy_part(strchr(line, '/'), strcspn(strchr(line, '/'), "\n")) : NULL;
        const bool inside = own && path_below(own, followed.limit->cgroup);
        free(own);
        if (inside)
            return true;
    }
    return !limited;
}

// A process takes memory by growing, or by pulling its own files through the cache.
static void enter_takers(struct timeline *timeline, const struct process_table *processes,
                         const struct limit_watch *limits)
{
    struct user_list users = {0};
    FOR_EACH (entry, processes->entries) {
        struct process_load *load = load_of(entry);
        double bytes = load->grown_bytes;
        load->grown_bytes = 0;
        if (entry->seconds > 0)
            bytes += (entry->used.io.read_bytes + entry->used.io.write_bytes) / entry->seconds *
                     timeline_last_seconds(timeline);
        if (bytes >= NOTABLE_BYTES && !entry->gone && entry->kinship == KIN_OTHER &&
            shares_memory(limits, entry->pid))
            user_for(&users, entry)->load.bytes = bytes;
    }
    actors_enter(timeline, processes, DEVICE_RAM, &users, 0);
    free(users.items);
}

// How much of its reading brings back what was evicted, and who takes the memory.
static void sample_rereads(struct victim *victim, struct timeline *timeline,
                           const struct process_table *processes, const struct limit_watch *limits)
{
    if (victim->tree.count == 0)
        return;
    if (victim->refault_member != victim->tree.items[0])
        choose_refault_file(victim, victim->tree.items[0]);
    const double refaults = read_refaults(victim->refault_file);
    const double rate = (refaults - victim->refaults) * (double)sysconf(_SC_PAGESIZE) /
                        timeline_last_seconds(timeline);
    victim->refaults = refaults;
    const double reread = rate >= 0 ? fmin(rate, victim->read_bytes_per_second) : NAN;
    timeline_put(timeline, &timeline->victim_reread_bytes_per_second, reread);
    if (reread >= NOTABLE_REREAD_BYTES_PER_SECOND && reread >= victim->read_bytes_per_second / 2)
        enter_takers(timeline, processes, limits);
}

void victim_sample_use(struct victim *victim, struct timeline *timeline,
                       const struct process_table *processes, const struct limit_watch *limits)
{
    timeline_put(timeline, &timeline->victim_cpu_share, victim->cpu_share);
    timeline_put(timeline, &timeline->victim_faults_per_second, victim->faults_per_second);
    if (victim->hidden)
        return;
    timeline_put(timeline, &timeline->victim_call_bytes_per_second,
                 victim->read_call_bytes_per_second);
    timeline_put(timeline, &timeline->victim_read_bytes_per_second, victim->read_bytes_per_second);
    sample_rereads(victim, timeline, processes, limits);
}

void victim_free(struct victim *victim)
{
    free(victim->refault_file);
    free(victim->tree.items);
    free(victim->threads.items);
}
