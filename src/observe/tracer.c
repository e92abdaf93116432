#include "observe/tracer.h"

#include "base/clock.h"
#include "observe/trace/chains.h"
#include "observe/trace/sites.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// A wait that lasts longer is not known to lead anywhere, except in its last seconds.
#define HINDSIGHT_NS (3 * NS_PER_SECOND)
// Past this many spans, some 16 MB, hindsight is given up to keep memory bounded.
#define MAX_HELD_SPANS 200000
#define FIRST_PID_NAMESPACE 0xEFFFFFFC
#define CALIBRATION_ROUNDS 8
#define CALIBRATION_CALLS 100

const char *const trace_mode_names[] = {"auto", "on", "off", NULL};

struct tracer {
    struct programs *programs;
    struct site_names names;
    struct span_list spans;
    uint64_t next_instant; // 0 until something is followed
    double event_seconds;  // what it costs to enter and leave a program
    // During a read.
    const struct trace_reader *reader;
    uint64_t now_ns;
    bool last, resolving;
    LIST(struct chain_end) ends;
};

// The best of a few rounds, as other work can only add to it.
static double system_call_seconds(void)
{
    uint64_t best_ns = UINT64_MAX;
    for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
        const uint64_t start_ns = clock_ns();
        for (int i = 0; i < CALIBRATION_CALLS; i++)
            syscall(SYS_getppid);
        const uint64_t took_ns = clock_ns() - start_ns;
        best_ns = MIN(best_ns, took_ns);
    }
    return seconds_of(best_ns) / CALIBRATION_CALLS;
}

static struct tracer *start(enum trace_scope scope, struct error *error)
{
    struct trace_settings settings = {0};
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
        settings.pid_namespace = (uint32_t) namespace.st_ino;
    sites_describe_calls(&settings);
    struct programs *programs = programs_load(&settings, scope == TRACE_EVERYTHING, error);
    if (!programs)
        return NULL;
    const double untraced_seconds = system_call_seconds();
    if (programs_attach(programs, error) < 0) {
        programs_free(programs);
        return NULL;
    }
    struct tracer *tracer = alloc_zeroed(1, sizeof *tracer);
    tracer->programs = programs;
    tracer->names.programs = programs;
    tracer->event_seconds = fmax(system_call_seconds() - untraced_seconds, 0);
    return tracer;
}

int tracer_open(enum trace_mode mode, enum trace_scope scope, struct tracer **tracer,
                struct error *error)
{
    *tracer = mode == TRACE_OFF ? NULL : start(scope, error);
    if (*tracer || mode != TRACE_ON)
        return 0;
    const struct error reason = *error;
    return REFUSE(error, "cannot trace: %s. With --trace auto, ioceil samples instead.",
                  reason.message);
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    programs_free(tracer->programs);
    free(tracer->spans.items);
    free(tracer->ends.items);
    free(tracer);
}

static void follow(struct tracer *tracer, pid_t pid, uint64_t since_ns)
{
    if (!tracer)
        return;
    if (!tracer->next_instant)
        tracer->next_instant = (clock_ns() >> INSTANT_SHIFT) + 1;
    programs_add(tracer->programs, TRACE_PROCESSES, &pid, &since_ns);
}

void tracer_follow(struct tracer *tracer, pid_t pid)
{
    if (pid > 0)
        follow(tracer, pid, clock_ns());
}

void tracer_follow_next_child(struct tracer *tracer)
{
    follow(tracer, getpid(), FOLLOW_NEXT_CHILD);
}

void tracer_watch_device(struct tracer *tracer, dev_t device)
{
    const uint32_t keys[] = {major(device) << KERNEL_MINOR_BITS | minor(device), ANY_DEVICE};
    const uint8_t watched = 1;
    for (size_t i = 0; tracer && i < COUNT_OF(keys); i++)
        programs_add(tracer->programs, TRACE_DEVICES, &keys[i], &watched);
}

static void give_waits(void *context, const void *key, const void *value)
{
    struct tracer *tracer = context;
    const struct wait_key *wait = key;
    const struct wait_sum *sum = value;
    if (tracer->reader->waits)
        tracer->reader->waits(tracer->reader->context,
                              &(struct traced_waits){(pid_t)sum->pid, (pid_t)wait->tid,
                                                     site_of_wait(&tracer->names, wait, sum->name),
                                                     seconds_of(sum->ns), sum->calls});
}

// Counts the span that the thread is in, up to `until_ns`.
static void give_thread(struct tracer *tracer, const struct thread_trace *thread, uint64_t until_ns)
{
    const struct span_record *span = &thread->span;
    const uint64_t open_ns = until_ns - MIN(span->start_ns, until_ns);
    if (span->state == TRACED_BLOCKED && open_ns) {
        struct wait_sum sum = {open_ns, !thread->call_counted, span->pid};
        memcpy(sum.name, span->name, sizeof sum.name);
        give_waits(tracer, &span->wait, &sum);
    }
    const struct traced_thread traced = {
        .pid = (pid_t)span->pid,
        .tid = (pid_t)span->wait.tid,
        .name = span->name,
        .seconds = seconds_of(span->start_ns + open_ns - thread->first_seen_ns),
        .running_seconds =
            seconds_of(thread->running_ns + (span->state == TRACED_RUNNING ? open_ns : 0)),
        .runnable_seconds =
            seconds_of(thread->runnable_ns + (span->state == TRACED_RUNNABLE ? open_ns : 0)),
        .wakeups = thread->wakeups,
    };
    if (tracer->reader->thread)
        tracer->reader->thread(tracer->reader->context, &traced);
}

static void take_open_span(void *context, const void *key, const void *value)
{
    (void)key;
    struct tracer *tracer = context;
    const struct thread_trace *thread = value;
    if (tracer->resolving) {
        LIST_PUSH(tracer->spans, thread->span);
        tracer->spans.items[tracer->spans.count - 1].end_ns = 0;
    }
    if (tracer->last)
        give_thread(tracer, thread, tracer->now_ns);
}

static void take_record(void *context, const void *record, size_t size)
{
    struct tracer *tracer = context;
    const struct span_record *span = record;
    if (size == sizeof(struct thread_trace))
        give_thread(tracer, record, span->start_ns);
    else if (tracer->reader->instant)
        LIST_PUSH(tracer->spans, *span);
}

static void give_instant(void *context, uint64_t instant, uint64_t instants,
                         const struct chain *chains, size_t count)
{
    struct tracer *tracer = context;
    tracer->ends.count = 0;
    for (const struct chain *chain = chains; chain < chains + count; chain++) {
        struct chain_end end = {site_of_span(&tracer->names, chain->end),
                                chain->end->state == TRACED_BLOCKED && !chain->end->end_ns &&
                                    tracer->now_ns - chain->end->start_ns > NS_PER_SECOND,
                                chain->waiters};
        if (chain->queue)
            end.queue = site_of_span(&tracer->names, chain->queue);
        LIST_PUSH(tracer->ends, end);
    }
    const struct traced_instant traced = {
        instant << INSTANT_SHIFT, seconds_of(instants << INSTANT_SHIFT), tracer->ends.items, count};
    tracer->reader->instant(tracer->reader->context, &traced);
}

static void resolve(struct tracer *tracer, uint64_t limit)
{
    chains_follow(&tracer->spans, tracer->next_instant, limit, give_instant, tracer);
    tracer->next_instant = limit;
    size_t kept = 0;
    for (size_t i = 0; i < tracer->spans.count; i++)
        if (tracer->spans.items[i].end_ns >> INSTANT_SHIFT >= limit)
            tracer->spans.items[kept++] = tracer->spans.items[i];
    tracer->spans.count = kept;
}

void tracer_read(struct tracer *tracer, const struct trace_reader *reader, bool last)
{
    if (!tracer || !tracer->next_instant)
        return;
    tracer->reader = reader;
    tracer->last = last;
    tracer->now_ns = clock_ns();
    const bool hurried = last || tracer->spans.count > MAX_HELD_SPANS;
    const uint64_t limit =
        (tracer->now_ns - (hurried ? 0 : MIN(HINDSIGHT_NS, tracer->now_ns))) >> INSTANT_SHIFT;
    // Each round sorts all that is held, so it waits until it has a second's instants to give.
    tracer->resolving =
        reader->instant &&
        limit > tracer->next_instant + (hurried ? 0 : NS_PER_SECOND >> INSTANT_SHIFT);
    programs_visit(tracer->programs, TRACE_WAITS, true, give_waits, tracer);
    if (tracer->resolving || last)
        programs_visit(tracer->programs, TRACE_THREADS, false, take_open_span, tracer);
    programs_consume(tracer->programs, take_record, tracer);
    if (tracer->resolving)
        resolve(tracer, limit);
    site_names_clear(&tracer->names);
}

static void take_io(void *context, const void *key, const void *value)
{
    struct traced_io_list *rows = context;
    const struct io_key *whose = key;
    const struct io_sum *sum = value;
    struct traced_io row = {
        .pid = (pid_t)whose->owner.pid,
        .parent = (pid_t)whose->owner.parent,
        .followed = whose->owner.flags & OWNER_IS_FOLLOWED,
        .kernel_thread = whose->owner.flags & OWNER_IS_KERNEL,
        .device = device_from_kernel(whose->device),
        .reads = sum->reads,
        .read_bytes = sum->read_bytes,
        .writes = sum->writes,
        .write_bytes = sum->write_bytes,
        .writeback_bytes = sum->writeback_bytes,
        .flushes = sum->flushes,
        .discards = sum->discards,
        .discard_bytes = sum->discard_bytes,
        .commits = sum->commits,
        .completed = sum->completed,
        .request_seconds = seconds_of(sum->request_ns),
    };
    memcpy(row.name, whose->owner.name, sizeof row.name - 1);
    LIST_PUSH(*rows, row);
}

void tracer_io(struct tracer *tracer, struct traced_io_list *rows)
{
    if (tracer)
        programs_visit(tracer->programs, TRACE_IO, true, take_io, rows);
}

static void add_cpu(void *context, const void *key, const void *value)
{
    (void)key;
    struct trace_totals *totals = context;
    const struct cpu_state *cpu = value;
    totals->processes += cpu->processes;
    totals->calls += cpu->calls;
    totals->commits += cpu->counts[COUNT_COMMITS];
    totals->creates += cpu->counts[COUNT_CREATES];
    totals->opens += cpu->counts[COUNT_OPENS] + cpu->counts[COUNT_CREATES];
    totals->name_changes += cpu->counts[COUNT_NAME_CHANGES];
    totals->accepts += cpu->counts[COUNT_ACCEPTS];
    totals->events += cpu->costs[0].events + cpu->costs[1].events;
    totals->own_events += cpu->costs[1].events;
    totals->dropped += cpu->dropped;
    totals->cpu_seconds +=
        seconds_of(cpu->costs[0].timed_ns + cpu->costs[1].timed_ns) * TIMED_EVENT_PERIOD;
    totals->own_cpu_seconds += seconds_of(cpu->costs[1].timed_ns) * TIMED_EVENT_PERIOD;
}

struct trace_totals tracer_totals(const struct tracer *tracer)
{
    struct trace_totals totals = {0};
    if (!tracer)
        return totals;
    programs_visit(tracer->programs, TRACE_CPUS, false, add_cpu, &totals);
    totals.cpu_seconds += (double)totals.events * tracer->event_seconds;
    totals.own_cpu_seconds += (double)totals.own_events * tracer->event_seconds;
    return totals;
}
