#include "jobs/contention/victim.h"

#include "base/clock.h"

#include <sched.h>

static int by_tid(const void *a, const void *b)
{
    return ((const struct queued_thread *)a)->tid - ((const struct queued_thread *)b)->tid;
}

// NAN for a thread that was not there before, whose waiting may be of any age.
static double waited_before(const struct victim *victim, pid_t tid)
{
    const struct queued_thread key = {.tid = tid};
    const struct queued_thread *found =
        victim->threads.count > 0
            ? bsearch(&key, victim->threads.items, victim->threads.count, sizeof key, by_tid)
            : NULL;
    return found ? found->seconds : NAN;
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
    FOR_EACH (pid, victim->tree) {
        struct pid_list tids = {0};
        process_threads(pid, &tids);
        FOR_EACH (tid, tids) {
            struct task_schedule schedule;
            if (!task_schedule_read(pid, tid, &schedule))
                continue;
            LIST_PUSH(threads, {tid, schedule.waiting_seconds});
            const double waited = schedule.waiting_seconds - waited_before(victim, tid);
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
    victim->cpu_share = 0;
    FOR_EACH (entry, processes->entries) {
        if (entry->kinship != KIN_SUBJECT || entry->gone)
            continue;
        victim->cpu_share += entry->used.cpu_seconds / entry->seconds;
        victim->hidden |= entry->hidden;
    }
}

void victim_free(struct victim *victim)
{
    free(victim->tree.items);
    free(victim->threads.items);
}
