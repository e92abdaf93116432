#include "observe/tracer.h"

#include "base/clock.h"
#include "observe/trace/handover.h"
#include "observe/trace/pacing.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xEFFFFFFC
#define CALIBRATION_ROUNDS 8
#define CALIBRATION_CALLS 100

const char *const trace_mode_names[] = {"auto", "on", "off", NULL};

struct running_totals {
    double event_seconds;       // what it costs to enter and leave a program
    struct trace_totals totals; // up to the last read
    struct cpu_state counted;   // the kernel's counters then
};

struct tracer {
    struct programs *programs;
    struct handover handover;
    struct running_totals so_far;
    bool follows;
    bool has_newcomers; // processes whose blocked threads are yet to be found
    struct pacing pacing;
    uint64_t window_ns, read_ns;  // since when threads are traced, and the last read
    uint64_t pause_ns, resume_ns; // 0 unless it is paused
    uint64_t missed_ns;           // while it was resuming
    struct cpu_state at_pause;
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
    tracer->so_far.counted = (struct cpu_state){0};
    tracer->window_ns = tracer->read_ns = clock_ns();
    set_window(tracer, tracer->window_ns);
}

static struct tracer *start(enum trace_scope scope, struct error *error)
{
    struct trace_settings settings = {.requests_only = scope == TRACE_REQUESTS};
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
    tracer->handover.names.programs = programs;
    tracer->so_far.event_seconds = fmax(system_call_seconds() - untraced_seconds, 0);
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
    handover_free(&tracer->handover);
    free(tracer);
}

static void follow(struct tracer *tracer, pid_t pid, uint64_t since_ns)
{
    if (!tracer)
        return;
    if (!tracer->follows)
        handover_start(&tracer->handover, clock_ns());
    tracer->follows = true;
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

// Sums the counters that the programs keep for each CPU.
static struct cpu_state totals_read_counters(const struct programs *programs)
{
    struct cpu_state sum = {0};
    programs_visit(programs, TRACE_CPUS, false, add_cpu, &sum);
    return sum;
}

// The totals with what the kernel has counted since. `scale` multiplies the calls.
static struct trace_totals totals_with(const struct running_totals *so_far,
                                       const struct cpu_state *now, double scale)
{
#define GROWTH(member) (double)(now->member - so_far->counted.member)
    struct trace_totals totals = so_far->totals;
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
        const double seconds = events * so_far->event_seconds +
                               GROWTH(costs[followed].timed_ns) / 1e9 * TIMED_EVENT_PERIOD;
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
    const struct trace_totals totals = totals_with(&tracer->so_far, counters, 1);
    const struct trace_spending spending = {
        .seconds = seconds_of(now_ns - tracer->read_ns),
        .own_cost_seconds = totals.own_cpu_seconds - tracer->so_far.totals.own_cpu_seconds,
        .running_seconds = seconds_of(counters->running_ns - tracer->so_far.counted.running_ns),
        .cost_seconds = totals.cpu_seconds - tracer->so_far.totals.cpu_seconds,
        .cpus = (double)sysconf(_SC_NPROCESSORS_ONLN),
    };
    const double pause_seconds = pacing_spend(&tracer->pacing, &spending);
    if (pause_seconds == 0)
        return false;
    tracer->at_pause = *counters;
    tracer->pause_ns = now_ns;
    tracer->resume_ns = tracer->pause_ns + ns_of(pause_seconds);
    set_window(tracer, 0);
    programs_pause(tracer->programs);
    return true;
}

static void resume(struct tracer *tracer)
{
    struct error error;
    tracer->so_far.totals.dropped += programs_attach(tracer->programs, &error) < 0;
    pacing_rest(&tracer->pacing, seconds_since(tracer->pause_ns));
    tracer->pause_ns = tracer->resume_ns = 0;
    tracer->has_newcomers = true;
    const uint64_t covered_ns = tracer->read_ns;
    open_window(tracer);
    tracer->missed_ns = tracer->window_ns - covered_ns;
    handover_start(&tracer->handover, tracer->window_ns);
}

static void add_to_totals(struct running_totals *so_far, struct cpu_state counters, double scale)
{
    so_far->totals = totals_with(so_far, &counters, scale);
    so_far->counted = counters;
}

void tracer_read(struct tracer *tracer, const struct trace_reader *reader, bool last)
{
    if (!tracer || !tracer->follows || (!last && clock_ns() < tracer->resume_ns))
        return;
    const bool paused = tracer->pause_ns;
    if (tracer->has_newcomers && !paused)
        programs_find_blocked(tracer->programs);
    tracer->has_newcomers = false;
    const uint64_t now_ns = clock_ns();
    const struct cpu_state counters = totals_read_counters(tracer->programs);
    if (!paused && !last && pause_if_dear(tracer, &counters, now_ns))
        return;
    const uint64_t end_ns = paused ? tracer->pause_ns : now_ns;
    const struct traced_stretch stretch = {tracer->window_ns, tracer->read_ns, end_ns,
                                           now_ns - end_ns + tracer->missed_ns, last || paused};
    handover_read(&tracer->handover, tracer->programs, reader, stretch);
    add_to_totals(&tracer->so_far, paused ? tracer->at_pause : counters,
                  stretch_scale(&stretch, stretch.start_ns));
    add_to_totals(&tracer->so_far, counters, 0); // calls made while the hooks were coming off
    tracer->so_far.totals.paused_seconds += seconds_of(stretch.unseen_ns);
    tracer->read_ns = now_ns;
    tracer->missed_ns = 0;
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
        .kernel_thread = whose->owner.flags & OWNER_IS_KERNEL,
        .device = device_from_kernel(whose->device),
        .reads = sum->reads,
        .read_bytes = sum->read_bytes,
        .writes = sum->writes,
        .write_bytes = sum->write_bytes,
        .flushes = sum->flushes,
        .discards = sum->discards,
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
    const struct cpu_state counters = totals_read_counters(tracer->programs);
    return totals_with(&tracer->so_far, &counters, 1);
}
