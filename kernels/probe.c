#include "kernels/probe.h"

#include "base/clock.h"
#include "kernels/pacer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct probe_state {
    int schedstat;
};

static int prepare(struct worker *worker)
{
    struct probe_state *state = worker->state;
    state->schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    return 0;
}

// This thread's total time on a run queue, or 0 where the kernel does not say.
static uint64_t queued_ns(const struct probe_state *state)
{
    char text[96] = "";
    const char *second =
        pread(state->schedstat, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return second ? strtoull(second, NULL, 10) : 0;
}

void probe_count_wait(struct histogram *histogram, uint64_t latency_ns, uint64_t period_ns)
{
    histogram_add(histogram, latency_ns, 1);
    for (uint64_t wait = latency_ns; wait > period_ns; wait -= period_ns)
        histogram_add(histogram, wait - period_ns, 1);
}

static void record(struct worker *worker, uint64_t latency_ns, uint64_t now_ns)
{
    const struct probe_parameters *probe = worker->parameters;
    struct probe_report *report = worker->report;
    struct phase_counters *counters = &worker->counters[PHASE_WINDOW];
    probe_count_wait(&counters->latency, latency_ns, probe->period_ns);
    counters_add(counters, now_ns, 1, 0);
    report->log_ns[report->count % PROBE_LOG_LENGTH] = latency_ns;
    counter_add(&report->count, 1);
}

static void time_action(struct worker *worker, uint64_t number)
{
    const struct probe_parameters *probe = worker->parameters;
    struct probe_report *report = worker->report;
    struct error error;
    const uint64_t start = clock_ns();
    const uint64_t queued_before = queued_ns(worker->state);
    report->pending_since_ns = start;
    const enum probe_outcome outcome = probe->act(worker, number, &error);
    // Waiting for a CPU is the wake-up probe's subject; here it would pass for a slow disk.
    const uint64_t queued = queued_ns(worker->state) - queued_before;
    const uint64_t end = clock_ns();
    if (outcome == PROBE_FAILED) {
        if (report->failures == 0)
            worker->error = error;
        report->failures++;
    } else {
        record(worker, end - start - (queued < end - start ? queued : 0), end);
    }
    if (outcome == PROBE_ANSWERED)
        report->answered_ns = end;
    report->pending_since_ns = 0;
}

static int run(struct worker *worker)
{
    const struct probe_parameters *probe = worker->parameters;
    struct pacer pacer =
        pacer_start(worker, 1e9 * worker->count / (double)probe->period_ns, clock_ns());
    pacer.uneven = true;
    while (worker_phase(worker) != PHASE_DRAIN) {
        const uint64_t due = pacer_due(&pacer);
        uint64_t now = clock_ns();
        for (; now < due; now = clock_ns())
            clock_sleep_until(due);
        if (worker_phase(worker) == PHASE_DRAIN)
            break;
        if (probe->act)
            time_action(worker, pacer.taken);
        else
            record(worker, now - due, now);
        pacer_skip_past(&pacer, clock_ns());
    }
    return 0;
}

static void release(struct worker *worker)
{
    const struct probe_state *state = worker->state;
    if (state->schedstat >= 0)
        close(state->schedstat);
}

const struct kernel probe_kernel = {
    .state_bytes = sizeof(struct probe_state),
    .report_bytes = sizeof(struct probe_report),
    .prepare = prepare,
    .run = run,
    .release = release,
};
