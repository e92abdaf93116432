#include "run/worker_pool.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/units.h"
#include "process/child.h"
#include "topo/placement.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREPARING_SECONDS 20
#define RELEASING_SECONDS 0.1
#define STACK_BYTES (1 * MIB)
#define PHASE_NOT_STARTED (-1)

enum stage {
    STAGE_PREPARING,
    STAGE_READY,
    STAGE_RETURNED,
    STAGE_RELEASED,
};

struct member {
    struct worker worker;
    _Alignas(CACHE_LINE) const struct team *team;
    pid_t thread;
    _Atomic int stage;
    _Atomic bool failed;
};

// Followed by each worker's report.
struct shared {
    _Alignas(CACHE_LINE) _Atomic int phase;
    struct member members[];
};

struct crew {
    struct team *teams;
    struct shared *shared;
    size_t shared_bytes, size;
    pid_t pid;
    bool reaped;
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

static void *work(void *argument)
{
    struct member *member = argument;
    struct worker *worker = &member->worker;
    const struct kernel *kernel = member->team->kernel;
    member->thread = gettid();
    const bool equipped = equip(worker, kernel) == 0;
    int status = equipped ? 0 : -1;
    if (equipped && kernel->prepare)
        status = kernel->prepare(worker);
    if (status == 0) {
        member->stage = STAGE_READY;
        while (atomic_load(worker->phase) == PHASE_NOT_STARTED)
            syscall(SYS_futex, worker->phase, FUTEX_WAIT, PHASE_NOT_STARTED, NULL, NULL, 0);
        status = kernel->run(worker);
    }
    member->failed = status < 0;
    member->stage = STAGE_RETURNED;
    if (equipped && kernel->release)
        kernel->release(worker);
    member->stage = STAGE_RELEASED;
    idle_until_killed(); // the parent has yet to read this thread's CPU time
}

_Noreturn static void be_crew(const struct crew *crew)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (size_t i = 0; i < crew->size; i++) {
        struct member *member = &crew->shared->members[i];
        pthread_t thread;
        const int cause = pthread_create(&thread, &attributes, work, member);
        if (cause) {
            error_set(&member->worker.error, ERROR_UNFINISHED,
                      "cannot start worker thread %zu of %zu: %s. Use fewer, or raise `ulimit -u`.",
                      i + 1, crew->size, strerror(cause));
            member->failed = true;
            break;
        }
    }
    idle_until_killed();
}

static size_t report_room(const struct team *team)
{
    return roundup(team->kernel->report_bytes, CACHE_LINE);
}

static bool lay_out(struct crew *crew, size_t team_count)
{
    crew->shared_bytes = sizeof(struct shared);
    for (const struct team *team = crew->teams; team < crew->teams + team_count; team++) {
        crew->size += team->workers;
        crew->shared_bytes += team->workers * (sizeof(struct member) + report_room(team));
    }
    void *memory =
        mmap(NULL, crew->shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    crew->shared = memory;
    crew->shared->phase = PHASE_NOT_STARTED;
    struct member *member = crew->shared->members;
    char *report = (char *)(member + crew->size);
    for (const struct team *team = crew->teams; team < crew->teams + team_count; team++) {
        // Field by field: the tallies stay untouched, so that their worker's node gets them.
        for (unsigned i = 0; i < team->workers; i++, member++, report += report_room(team)) {
            member->team = team;
            member->worker.phase = &crew->shared->phase;
            member->worker.parameters = team->parameters;
            member->worker.index = i;
            member->worker.count = team->workers;
            member->worker.cpu = team->cpus[i];
            member->worker.buffer_bytes = team->buffer_bytes;
            member->worker.report = report;
        }
    }
    return true;
}

static bool all_reached(const struct crew *crew, enum stage stage, bool uncounted_too)
{
    for (size_t i = 0; i < crew->size; i++) {
        const struct member *member = &crew->shared->members[i];
        if (member->stage < (int)stage && (uncounted_too || !member->team->uncounted))
            return false;
    }
    return true;
}

static int await_readiness(struct crew *crew, struct error *error)
{
    const uint64_t start = clock_ns();
    for (;;) {
        const bool ready = all_reached(crew, STAGE_READY, true);
        const struct worker *failure = crew_failure(crew);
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

struct crew *crew_start(const struct team *teams, size_t team_count, struct error *error)
{
    struct crew *crew = alloc_zeroed(1, sizeof *crew);
    crew->teams =
        memcpy(alloc_zeroed(team_count, sizeof *teams), teams, team_count * sizeof *teams);
    crew->pid = lay_out(crew, team_count) ? child_fork() : -1;
    if (crew->pid == 0)
        be_crew(crew);
    if (crew->pid < 0)
        error_set(error, ERROR_UNFINISHED, "cannot start the workers: %s. Check `ulimit -a`.",
                  strerror(errno));
    else if (await_readiness(crew, error) == 0)
        return crew;
    crew_free(crew);
    return NULL;
}

void crew_set_phase(struct crew *crew, enum phase phase)
{
    if (atomic_exchange(&crew->shared->phase, (int)phase) == PHASE_NOT_STARTED)
        syscall(SYS_futex, &crew->shared->phase, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

pid_t crew_pid(const struct crew *crew)
{
    return crew->pid;
}

size_t crew_size(const struct crew *crew)
{
    return crew->size;
}

const struct worker *crew_worker(const struct crew *crew, size_t index)
{
    return &crew->shared->members[index].worker;
}

const struct team *crew_team_of(const struct crew *crew, size_t index)
{
    return crew->shared->members[index].team;
}

pid_t crew_thread_of(const struct crew *crew, size_t index)
{
    return crew->shared->members[index].thread;
}

struct totals crew_totals(const struct crew *crew, enum phase phase)
{
    struct totals totals = {0};
    for (size_t i = 0; i < crew->size; i++) {
        if (crew_team_of(crew, i)->uncounted)
            continue;
        const struct tally *tally = &crew_worker(crew, i)->tallies[phase];
        const uint64_t last_ns = tally->last_ns;
        totals.last_ns = MAX(totals.last_ns, last_ns);
        totals.ops += tally->ops;
        totals.bytes += tally->bytes;
    }
    return totals;
}

void crew_latency(const struct crew *crew, enum phase phase, struct histogram *into)
{
    for (size_t i = 0; i < crew->size; i++) {
        const struct tally *tally = &crew_worker(crew, i)->tallies[phase];
        if (!crew_team_of(crew, i)->uncounted && tally->last_ns)
            histogram_merge(into, &tally->latency);
    }
}

bool crew_finished(const struct crew *crew)
{
    return all_reached(crew, STAGE_RETURNED, false);
}

const struct worker *crew_failure(struct crew *crew)
{
    for (size_t i = 0; i < crew->size; i++)
        if (crew->shared->members[i].failed)
            return crew_worker(crew, i);
    if (!child_wait(crew->pid, 0))
        return NULL;
    crew->reaped = true;
    struct member *first = &crew->shared->members[0];
    first->failed = true;
    error_set(&first->worker.error, ERROR_UNFINISHED,
              "the worker process was killed. Check `dmesg` for the out-of-memory killer.");
    return &first->worker;
}

unsigned crew_shortfalls(const struct crew *crew)
{
    unsigned shortfalls = 0;
    for (size_t i = 0; i < crew->size; i++)
        shortfalls |= crew_worker(crew, i)->shortfalls;
    return shortfalls;
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    if (crew->pid > 0 && !crew->reaped) {
        const uint64_t start = clock_ns();
        while (all_reached(crew, STAGE_RETURNED, true) &&
               !all_reached(crew, STAGE_RELEASED, true) && seconds_since(start) < RELEASING_SECONDS)
            clock_sleep_until(clock_ns() + NS_PER_MS / 4);
        child_end(crew->pid);
    }
    if (crew->shared)
        munmap(crew->shared, crew->shared_bytes);
    free(crew->teams);
    free(crew);
}
