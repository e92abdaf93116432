#include "run/worker_pool.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/units.h"
#include "process/child.h"
#include "process/oom.h"
#include "run/budget.h"
#include "topo/placement.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREPARING_SECONDS 20
#define RELEASING_SECONDS 0.1
#define STACK_BYTES (1 * MIB)
// The stack that is used, a ring, counters and the kernel's own structures.
#define THREAD_BYTES (128 * KIB)
#define CROWDED_THREADS 32 // on one CPU
#define CROWD_WEIGHT 4.0   // in ordinary threads
#define NICE_STEP 1.25     // the scheduler's factor from one nice value to the next
#define PHASE_NOT_STARTED (-1)

enum worker_state {
    WORKER_PREPARING,
    WORKER_READY,
    WORKER_RETURNED,
    WORKER_RELEASED,
};

struct worker_slot {
    struct worker worker;
    _Alignas(CACHE_LINE) const struct worker_group *group;
    pid_t thread;
    _Atomic int stage;
    _Atomic bool failed;
};

// Followed by each worker's report.
struct shared {
    _Alignas(CACHE_LINE) _Atomic int phase;
    struct worker_slot members[];
};

struct worker_pool {
    struct worker_group *groups;
    struct shared *shared;
    size_t shared_bytes, size;
    pid_t pid;
    bool reaped;
    struct claim *memory;
};

static int equip(struct worker *worker, const struct kernel *kernel)
{
    if (placement_pin(worker->cpu, &worker->error) < 0)
        return -1;
    // Paced loads sleep until a request is due, and the default slack would add 50 us to each.
    prctl(PR_SET_TIMERSLACK, 1);
    bool bound = true;
    if (worker->buffer_bytes)
        worker->buffer = placement_map(worker->buffer_bytes, worker->cpu, &bound);
    if (!bound)
        worker->shortfalls |= SHORTFALL_NODE_MEMORY;
    worker->state = mmap(NULL, MAX(kernel->state_bytes, 1), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (worker->state == MAP_FAILED || (worker->buffer_bytes && !worker->buffer))
        return WORKER_FAIL(worker, ENOMEM,
                           "cannot get %s of memory for a worker's buffers. Use a smaller block or "
                           "fewer in flight.",
                           format_size((double)worker->buffer_bytes).text);
    return 0;
}

_Noreturn static void idle_until_killed(void)
{
    for (;;)
        pause();
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

// Marks a failure that was ours. io_uring cancels a request for which it cannot start a thread.
static void own_up(struct worker *worker)
{
    pthread_t thread;
    if (is_own_limit(worker->error_number))
        worker->error.kind = ERROR_OWN_LIMIT;
    else if (worker->error_number == ECANCELED &&
             pthread_create(&thread, NULL, do_nothing, NULL) == EAGAIN)
        error_set_limit(&worker->error, EAGAIN, "io_uring cannot start a thread");
}

static void *work(void *argument)
{
    struct worker_slot *member = argument;
    struct worker *worker = &member->worker;
    const struct kernel *kernel = member->group->kernel;
    member->thread = gettid();
    const bool equipped = equip(worker, kernel) == 0;
    int status = equipped ? 0 : -1;
    if (equipped && kernel->prepare)
        status = kernel->prepare(worker);
    if (status == 0) {
        member->stage = WORKER_READY;
        while (atomic_load(worker->phase) == PHASE_NOT_STARTED)
            syscall(SYS_futex, worker->phase, FUTEX_WAIT, PHASE_NOT_STARTED, NULL, NULL, 0);
        status = kernel->run(worker);
    }
    if (status < 0)
        own_up(worker);
    member->failed = status < 0;
    member->stage = WORKER_RETURNED;
    if (equipped && kernel->release)
        kernel->release(worker);
    member->stage = WORKER_RELEASED;
    idle_until_killed(); // the parent has yet to read this thread's CPU time
}

// Hundreds of busy threads would starve every other program on their CPUs, and the parent that is
// to stop them. Together they keep the weight of a few.
static void make_way(const struct worker_pool *pool)
{
    unsigned threads[MAX_CPUS] = {0};
    unsigned most = 0;
    for (size_t i = 0; i < pool->size; i++) {
        const int cpu = pool->shared->members[i].worker.cpu;
        threads[cpu]++;
        most = MAX(most, threads[cpu]);
    }
    if (most > CROWDED_THREADS)
        setpriority(PRIO_PROCESS, 0,
                    getpriority(PRIO_PROCESS, 0) +
                        (int)(log(most / CROWD_WEIGHT) / log(NICE_STEP)));
}

static void run_pool_process(void *context, int channel)
{
    (void)channel;
    const struct worker_pool *pool = context;
    oom_rank_self(OOM_WORKER);
    make_way(pool);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (size_t i = 0; i < pool->size; i++) {
        struct worker_slot *member = &pool->shared->members[i];
        pthread_t thread;
        const int cause = pthread_create(&thread, &attributes, work, member);
        if (cause) {
            error_set(&member->worker.error, ERROR_OWN_LIMIT,
                      "cannot start worker thread %zu of %zu: %s. Use fewer, or raise `ulimit -u`.",
                      i + 1, pool->size, strerror(cause));
            member->failed = true;
            break;
        }
    }
    idle_until_killed();
}

static size_t report_room(const struct worker_group *group)
{
    return roundup(group->kernel->report_bytes, CACHE_LINE);
}

static bool lay_out(struct worker_pool *pool, size_t group_count, struct error *error)
{
    pool->shared_bytes = sizeof(struct shared);
    for (const struct worker_group *group = pool->groups; group < pool->groups + group_count;
         group++) {
        pool->size += group->workers;
        pool->shared_bytes += group->workers * (sizeof(struct worker_slot) + report_room(group));
    }
    pool->shared = child_shared_memory(pool->shared_bytes, error);
    if (!pool->shared)
        return false;
    pool->shared->phase = PHASE_NOT_STARTED;
    struct worker_slot *member = pool->shared->members;
    char *report = (char *)(member + pool->size);
    for (const struct worker_group *group = pool->groups; group < pool->groups + group_count;
         group++) {
        // Field by field: the tallies stay untouched, so that their worker's node gets them.
        for (unsigned i = 0; i < group->workers; i++, member++, report += report_room(group)) {
            member->group = group;
            member->worker.phase = &pool->shared->phase;
            member->worker.parameters = group->parameters;
            member->worker.index = i;
            member->worker.count = group->workers;
            member->worker.cpu = group->cpus[i];
            member->worker.buffer_bytes = group->buffer_bytes;
            member->worker.report = report;
        }
    }
    return true;
}

static bool all_reached(const struct worker_pool *pool, enum worker_state stage, bool uncounted_too)
{
    for (size_t i = 0; i < pool->size; i++) {
        const struct worker_slot *member = &pool->shared->members[i];
        if (member->stage < (int)stage && (uncounted_too || !member->group->uncounted))
            return false;
    }
    return true;
}

static int await_readiness(struct worker_pool *pool, struct error *error)
{
    const uint64_t start = clock_ns();
    for (;;) {
        const bool ready = all_reached(pool, WORKER_READY, true);
        const struct worker *failure = pool_failure(pool);
        if (failure) {
            *error = failure->error;
            return -1;
        }
        if (ready)
            return 0;
        if (interrupt_signal())
            return FAIL(error, "interrupted");
        if (seconds_since(start) > PREPARING_SECONDS)
            return FAIL(error,
                        "the workers were not ready after %d s. Check `dmesg` for a hung device.",
                        PREPARING_SECONDS);
        progress_tick();
        clock_sleep_until(clock_ns() + NS_PER_MS / 4);
    }
}

double pool_memory_bytes(double workers, double buffer_bytes)
{
    return workers * (buffer_bytes + THREAD_BYTES);
}

static bool claim_memory(struct worker_pool *pool, size_t group_count, struct error *error)
{
    double bytes = 0;
    for (const struct worker_group *group = pool->groups; group < pool->groups + group_count;
         group++)
        bytes +=
            pool_memory_bytes(group->workers, (double)(group->buffer_bytes + group->dirty_bytes +
                                                       group->kernel->state_bytes));
    pool->memory = budget_alarm(error) ? NULL : budget_claim_memory(bytes, error);
    return pool->memory;
}

struct worker_pool *pool_start(const struct worker_group *groups, size_t group_count,
                               struct error *error)
{
    struct worker_pool *pool = alloc_zeroed(1, sizeof *pool);
    pool->groups =
        memcpy(alloc_zeroed(group_count, sizeof *groups), groups, group_count * sizeof *groups);
    if (claim_memory(pool, group_count, error) && lay_out(pool, group_count, error))
        pool->pid = child_start(run_pool_process, pool, NULL, error);
    if (pool->pid > 0 && await_readiness(pool, error) == 0)
        return pool;
    pool_free(pool);
    return NULL;
}

void pool_set_phase(struct worker_pool *pool, enum phase phase)
{
    if (atomic_exchange(&pool->shared->phase, (int)phase) == PHASE_NOT_STARTED)
        syscall(SYS_futex, &pool->shared->phase, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

pid_t pool_pid(const struct worker_pool *pool)
{
    return pool->pid;
}

size_t pool_size(const struct worker_pool *pool)
{
    return pool->size;
}

const struct worker *pool_worker(const struct worker_pool *pool, size_t index)
{
    return &pool->shared->members[index].worker;
}

const struct worker_group *pool_group_of(const struct worker_pool *pool, size_t index)
{
    return pool->shared->members[index].group;
}

pid_t pool_thread_of(const struct worker_pool *pool, size_t index)
{
    return pool->shared->members[index].thread;
}

struct totals pool_totals(const struct worker_pool *pool, enum phase phase)
{
    struct totals totals = {0};
    for (size_t i = 0; i < pool->size; i++) {
        if (pool_group_of(pool, i)->uncounted)
            continue;
        const struct phase_counters *counters = &pool_worker(pool, i)->counters[phase];
        const uint64_t last_ns = counters->last_ns;
        totals.last_ns = MAX(totals.last_ns, last_ns);
        totals.ops += counters->ops;
        totals.bytes += counters->bytes;
    }
    return totals;
}

void pool_latency(const struct worker_pool *pool, enum phase phase, struct histogram *into)
{
    for (size_t i = 0; i < pool->size; i++) {
        const struct phase_counters *counters = &pool_worker(pool, i)->counters[phase];
        if (!pool_group_of(pool, i)->uncounted && counters->last_ns)
            histogram_merge(into, &counters->latency);
    }
}

bool pool_finished(const struct worker_pool *pool)
{
    return pool->reaped || all_reached(pool, WORKER_RETURNED, false);
}

const struct worker *pool_failure(struct worker_pool *pool)
{
    for (size_t i = 0; i < pool->size; i++)
        if (pool->shared->members[i].failed)
            return pool_worker(pool, i);
    struct error error;
    if (budget_alarm(&error))
        child_end(pool->pid);
    else if (child_wait(pool->pid, 0))
        error_set(&error, ERROR_OWN_LIMIT,
                  "the worker process was killed. Check `dmesg` for the out-of-memory killer.");
    else
        return NULL;
    pool->reaped = true;
    struct worker_slot *first = &pool->shared->members[0];
    first->failed = true;
    first->worker.error = error;
    return &first->worker;
}

unsigned pool_shortfalls(const struct worker_pool *pool)
{
    unsigned shortfalls = 0;
    for (size_t i = 0; i < pool->size; i++)
        shortfalls |= pool_worker(pool, i)->shortfalls;
    return shortfalls;
}

void pool_free(struct worker_pool *pool)
{
    if (!pool)
        return;
    if (pool->pid > 0 && !pool->reaped) {
        const uint64_t start = clock_ns();
        while (all_reached(pool, WORKER_RETURNED, true) &&
               !all_reached(pool, WORKER_RELEASED, true) &&
               seconds_since(start) < RELEASING_SECONDS)
            clock_sleep_until(clock_ns() + NS_PER_MS / 4);
        child_end(pool->pid);
    }
    if (pool->shared)
        munmap(pool->shared, pool->shared_bytes);
    budget_release(pool->memory);
    free(pool->groups);
    free(pool);
}
