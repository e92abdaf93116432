#include "jobs/contention/victim.h"

#include "base/clock.h"
#include "jobs/contention/loads.h"
#include "observe/blocking.h"

#include <sched.h>

// Threads whose place of waiting is read in one look.
#define MAX_EXAMINED 8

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

void victim_free(struct victim *victim)
{
    free(victim->tree.items);
    free(victim->threads.items);
}
