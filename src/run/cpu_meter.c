#include "run/cpu_meter.h"

#include "base/clock.h"
#include "kernels/payload.h"
#include "observe/counters.h"
#include "observe/limit_watch.h"

#include <unistd.h>

#define MIN_METERED_THREADS 64
#define REFERENCE_STEPS 1000000 // about a millisecond

struct cpu_reading {
    uint64_t at_ns;
    double own_seconds, own_user_seconds;
    struct cpu_times all;
    struct cpu_times *cpus;
    struct task_schedule *threads;
};

struct cpu_meter {
    const struct worker_pool *pool;
    size_t cpu_count;
    struct cpu_reading start;
    struct limit_watch limits;
};

static double process_user_seconds(pid_t pid)
{
    struct task_status status;
    return task_status_read(pid, 0, &status) ? status.user_seconds : NAN;
}

// Workers take their CPUs in turn, so the first few stand for a crowd, which is slow to read.
static size_t metered_threads(const struct cpu_meter *meter)
{
    return MIN(pool_size(meter->pool), MAX(MIN_METERED_THREADS, 2 * meter->cpu_count));
}

static struct cpu_reading take_reading(const struct cpu_meter *meter)
{
    const pid_t pid = pool_pid(meter->pool);
    struct cpu_reading reading = {
        .at_ns = clock_ns(),
        // This covers io-wq and polling threads, also those that have since exited.
        .own_seconds = process_cpu_seconds(pid),
        .cpus = alloc_zeroed(meter->cpu_count, sizeof *reading.cpus),
        .threads = alloc_zeroed(pool_size(meter->pool), sizeof *reading.threads),
    };
    for (size_t i = 0; i < metered_threads(meter); i++)
        task_schedule_read(pid, pool_thread_of(meter->pool, i), &reading.threads[i]);
    reading.all = cpu_times_read(reading.cpus, meter->cpu_count);
    reading.own_user_seconds = process_user_seconds(pid);
    return reading;
}

struct cpu_meter *cpu_meter_start(const struct worker_pool *pool)
{
    struct cpu_meter *meter = alloc_zeroed(1, sizeof *meter);
    meter->pool = pool;
    for (size_t i = 0; i < pool_size(pool); i++)
        meter->cpu_count = MAX(meter->cpu_count, (size_t)pool_worker(pool, i)->cpu + 1);
    limit_watch_find(&meter->limits, &(struct pid_list){(pid_t[]){getpid()}, 1}, false);
    meter->start = take_reading(meter);
    return meter;
}

static double distinct_cpus(const struct cpu_meter *meter)
{
    bool seen[MAX_CPUS] = {0};
    double count = 0;
    for (size_t i = 0; i < pool_size(meter->pool); i++) {
        const int cpu = pool_worker(meter->pool, i)->cpu;
        count += !seen[cpu];
        seen[cpu] = true;
    }
    return count;
}

// `unbilled` is the part of interrupt time that the kernel charged to no thread.
static void find_busiest(const struct cpu_meter *meter, const struct cpu_reading *end,
                         double unbilled, struct cpu_cost *cost)
{
    const struct cpu_reading *start = &meter->start;
    const double seconds = seconds_of(end->at_ns - start->at_ns);
    // A worker that sleeps while its io-wq threads fill its core is saturated all the same.
    const double shared_out = (end->own_seconds - start->own_seconds) / distinct_cpus(meter);
    double most = -1;
    for (size_t i = 0; i < metered_threads(meter); i++) {
        const int cpu = pool_worker(meter->pool, i)->cpu;
        const struct cpu_times times = cpu_times_since(&end->cpus[cpu], &start->cpus[cpu]);
        const double waiting = end->threads[i].waiting_seconds - start->threads[i].waiting_seconds;
        const double wanted =
            end->threads[i].running_seconds - start->threads[i].running_seconds + waiting;
        const double interrupts = cpu_interrupt_seconds(&times);
        const double load = fmax(wanted, shared_out) + fmax(interrupts * unbilled + times.steal, 0);
        if (!(load > most))
            continue;
        most = load;
        cost->busiest_share = fmin(load / seconds, 1);
        cost->busiest_cpu = cpu;
        cost->wait_share = MIN(1, waiting / seconds);
        cost->interrupt_share = MIN(1, interrupts / seconds);
        cost->steal_share = MIN(1, times.steal / seconds);
    }
}

// Each ancestor counts the time that its own quota took.
static double throttled_seconds(struct limit_watch *limits)
{
    limit_watch_read(limits);
    double seconds = 0;
    FOR_EACH (followed, limits->limits)
        if (followed.limit->kind == LIMIT_CPU)
            seconds += followed.used;
    return seconds;
}

double cpu_meter_stop(struct cpu_meter *meter, struct cpu_cost *cost)
{
    const struct cpu_reading *start = &meter->start;
    const struct cpu_reading end = take_reading(meter);
    const double seconds = seconds_of(end.at_ns - start->at_ns);
    const double capacity = seconds * (double)sysconf(_SC_NPROCESSORS_ONLN);
    const struct cpu_times all = cpu_times_since(&end.all, &start->all);
    const double own = end.own_seconds - start->own_seconds;
    const double others = fmax(all.user - (end.own_user_seconds - start->own_user_seconds), 0);

    // Some kernels bill an interrupt to the thread that it interrupted, and some do not. Adding
    // only as much as is otherwise unexplained counts it once on both.
    const double interrupts = cpu_interrupt_seconds(&all);
    const double unexplained = capacity - cpu_idle_seconds(&all) - all.steal - own - others;
    const double added = fmin(fmax(unexplained, 0), interrupts);
    cost->seconds = own + added;
    cost->others_share = fmin(others / capacity, 1);
    const double throttled = throttled_seconds(&meter->limits);
    cost->throttled_share = MIN(1, throttled / seconds);
    find_busiest(meter, &end, interrupts > 0 ? added / interrupts : 0, cost);

    limit_watch_free(&meter->limits);
    free(end.cpus);
    free(end.threads);
    free(start->cpus);
    free(start->threads);
    free(meter);
    return seconds;
}

double cpu_reference_ns(void)
{
    const double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    uint64_t state = 0;
    for (int step = 0; step < REFERENCE_STEPS; step++)
        __asm__ volatile("" : : "r"(random_next(&state))); // or the compiler would drop the work
    return (clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / REFERENCE_STEPS;
}
