#include "observe/tracer.h"

#include "base/clock.h"
#include "observe/trace/chains.h"
#include "observe/trace/pacing.h"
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
    bool has_newcomers;    // processes whose blocked threads are yet to be found
    struct pacing pacing;
    uint64_t window_ns, read_ns;  // since when threads are traced, and the last read
    uint64_t pause_ns, resume_ns; // 0 unless it is paused
    struct trace_totals earlier;  // up to the last read
    struct cpu_state counted;     // the kernel's counters then
    // During a read.
    const struct trace_reader *reader;
    uint64_t now_ns;            // the end of what was traced
    double scale, window_scale; // for what is since the last read, and since the window opened
    bool flushing, resolving;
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

static void set_window(struct tracer *tracer, uint64_t start_ns)
{
    programs_set(tracer->programs, TRACE_WINDOW, &(uint32_t){0}, &start_ns);
}

static void open_window(struct tracer *tracer)
{
    programs_clear_cpus(tracer->programs);
    tracer->counted = (struct cpu_state){0};
    tracer->window_ns = tracer->read_ns = clock_ns();
    set_window(tracer, tracer->window_ns);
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
    open_window(tracer);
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
    uint64_t earlier_ns;
    if (programs_get(tracer->programs, TRACE_PROCESSES, &pid, &earlier_ns))
        return;
    programs_set(tracer->programs, TRACE_PROCESSES, &pid, &since_ns);
    tracer->has_newcomers |= since_ns != FOLLOW_NEXT_CHILD;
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
        programs_set(tracer->programs, TRACE_DEVICES, &keys[i], &watched);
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
                                                     seconds_of(sum->ns) * tracer->scale,
                                                     (double)sum->calls * tracer->scale});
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
        .seconds =
            seconds_of(span->start_ns + open_ns - thread->first_seen_ns) * tracer->window_scale,
        .running_seconds =
            seconds_of(thread->running_ns + (span->state == TRACED_RUNNING ? open_ns : 0)) *
            tracer->window_scale,
        .runnable_seconds =
            seconds_of(thread->runnable_ns + (span->state == TRACED_RUNNABLE ? open_ns : 0)) *
            tracer->window_scale,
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
    if (tracer->flushing)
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
    struct traced_instant traced = {instant << INSTANT_SHIFT, seconds_of(instants << INSTANT_SHIFT),
                                    tracer->ends.items, count};
    if (traced.at_ns > tracer->read_ns) {
        traced.at_ns =
            tracer->read_ns + (uint64_t)((double)(traced.at_ns - tracer->read_ns) * tracer->scale);
        traced.seconds *= tracer->scale;
    }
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

static void hand_over(struct tracer *tracer)
{
    const bool hurried = tracer->flushing || tracer->spans.count > MAX_HELD_SPANS;
    const uint64_t limit =
        (tracer->now_ns - (hurried ? 0 : MIN(HINDSIGHT_NS, tracer->now_ns))) >> INSTANT_SHIFT;
    // Each round sorts all that is held, so it waits until it has a second's instants to give.
    tracer->resolving =
        tracer->reader->instant &&
        limit >= tracer->next_instant + (hurried ? 0 : NS_PER_SECOND >> INSTANT_SHIFT);
    programs_visit(tracer->programs, TRACE_WAITS, true, give_waits, tracer);
    if (tracer->resolving || tracer->flushing)
        programs_visit(tracer->programs, TRACE_THREADS, tracer->flushing, take_open_span, tracer);
    programs_consume(tracer->programs, take_record, tracer);
    if (tracer->resolving)
        resolve(tracer, limit + tracer->flushing);
    site_names_clear(&tracer->names);
}

static void add_cpu(void *context, const void *key, const void *value)
{
    (void)key;
    struct cpu_state *sum = context;
    const struct cpu_state *cpu = value;
    sum->processes += cpu->processes;
    sum->calls += cpu->calls;
    sum->dropped += cpu->dropped;
    sum->running_ns += cpu->running_ns;
    for (size_t i = 0; i < CALL_COUNTS; i++)
        sum->counts[i] += cpu->counts[i];
    for (size_t i = 0; i < COUNT_OF(sum->costs); i++) {
        sum->costs[i].events += cpu->costs[i].events;
        sum->costs[i].timed_ns += cpu->costs[i].timed_ns;
    }
}

static struct cpu_state kernel_counters(const struct tracer *tracer)
{
    struct cpu_state sum = {0};
    programs_visit(tracer->programs, TRACE_CPUS, false, add_cpu, &sum);
    return sum;
}

// The totals at the last read, with what the kernel has counted since.
static struct trace_totals totals_with(const struct tracer *tracer, const struct cpu_state *now,
                                       double scale)
{
#define GROWTH(member) (double)(now->member - tracer->counted.member)
    struct trace_totals totals = tracer->earlier;
    totals.processes += GROWTH(processes);
    totals.calls += GROWTH(calls) * scale;
    totals.commits += GROWTH(counts[COUNT_COMMITS]) * scale;
    totals.creates += GROWTH(counts[COUNT_CREATES]) * scale;
    totals.opens += (GROWTH(counts[COUNT_OPENS]) + GROWTH(counts[COUNT_CREATES])) * scale;
    totals.name_changes += GROWTH(counts[COUNT_NAME_CHANGES]) * scale;
    totals.accepts += GROWTH(counts[COUNT_ACCEPTS]) * scale;
    totals.dropped += GROWTH(dropped);
    for (size_t followed = 0; followed < COUNT_OF(now->costs); followed++) {
        const double events = GROWTH(costs[followed].events);
        const double seconds = events * tracer->event_seconds +
                               GROWTH(costs[followed].timed_ns) / 1e9 * TIMED_EVENT_PERIOD;
        totals.events += events;
        totals.cpu_seconds += seconds;
        totals.own_events += followed ? events : 0;
        totals.own_cpu_seconds += followed ? seconds : 0;
    }
    return totals;
#undef GROWTH
}

// True if it has paused. What is in the kernel stays there until the pause's length is known.
static bool pause_if_dear(struct tracer *tracer, const struct cpu_state *counters, uint64_t now_ns)
{
    const struct trace_totals totals = totals_with(tracer, counters, 1);
    const struct trace_spending spending = {
        .seconds = seconds_of(now_ns - tracer->read_ns),
        .own_cost_seconds = totals.own_cpu_seconds - tracer->earlier.own_cpu_seconds,
        .running_seconds = seconds_of(counters->running_ns - tracer->counted.running_ns),
        .cost_seconds = totals.cpu_seconds - tracer->earlier.cpu_seconds,
        .cpus = (double)sysconf(_SC_NPROCESSORS_ONLN),
    };
    const double pause_seconds = pacing_spend(&tracer->pacing, &spending);
    if (pause_seconds == 0)
        return false;
    tracer->pause_ns = clock_ns();
    tracer->resume_ns = tracer->pause_ns + ns_of(pause_seconds);
    set_window(tracer, 0);
    programs_pause(tracer->programs);
    return true;
}

static void resume(struct tracer *tracer)
{
    struct error error;
    tracer->earlier.dropped += programs_attach(tracer->programs, &error) < 0;
    tracer->earlier.paused_seconds += seconds_since(tracer->read_ns);
    pacing_rest(&tracer->pacing, seconds_since(tracer->pause_ns));
    tracer->pause_ns = tracer->resume_ns = 0;
    tracer->spans.count = 0;
    tracer->has_newcomers = true;
    open_window(tracer);
    tracer->next_instant = (tracer->window_ns >> INSTANT_SHIFT) + 1;
}

void tracer_read(struct tracer *tracer, const struct trace_reader *reader, bool last)
{
    if (!tracer || !tracer->next_instant || (!last && clock_ns() < tracer->resume_ns))
        return;
    const bool paused = tracer->pause_ns;
    if (tracer->has_newcomers && !paused)
        programs_find_blocked(tracer->programs);
    tracer->has_newcomers = false;
    const uint64_t now_ns = clock_ns();
    const struct cpu_state counters = kernel_counters(tracer);
    if (!paused && !last && pause_if_dear(tracer, &counters, now_ns))
        return;
    tracer->reader = reader;
    tracer->flushing = last || paused;
    tracer->now_ns = paused ? tracer->pause_ns : now_ns;
    const double unseen = seconds_of(now_ns - tracer->now_ns);
    tracer->scale = 1 + (paused ? unseen / seconds_of(tracer->now_ns - tracer->read_ns) : 0);
    tracer->window_scale =
        1 + (paused ? unseen / seconds_of(tracer->now_ns - tracer->window_ns) : 0);
    hand_over(tracer);
    tracer->earlier = totals_with(tracer, &counters, tracer->scale);
    tracer->earlier.paused_seconds += unseen;
    tracer->counted = counters;
    tracer->read_ns = now_ns;
    if (paused && !last)
        resume(tracer);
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

struct trace_totals tracer_totals(const struct tracer *tracer)
{
    if (!tracer)
        return (struct trace_totals){0};
    const struct cpu_state counters = kernel_counters(tracer);
    return totals_with(tracer, &counters, 1);
}
