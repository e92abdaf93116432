#include "run/window.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/suspension.h"
#include "run/cadence.h"
#include "run/cpu_meter.h"
#include "stats/series.h"
#include "topo/placement.h"

#define TICK_NS (10 * NS_PER_MS)
#define FINE_TICK_NS NS_PER_MS

#define STALL_SECONDS 3.5      // of silence, and this long past the deadline
#define LONG_STALL_SECONDS 60  // of silence, however far off the deadline is
#define SLOWEST_FLUSH_RATE 2e8 // a sync shows no progress, so it is allowed time for its bytes
#define EARLY_DRAIN_SECONDS 1.0

#define STEADY_MARGIN 0.02
#define MIN_LEVEL_SECONDS 0.75 // on each side of a step down
#define MIN_LEVEL_OPS 4        // or the lower level is only a gap between bunches
#define VISIBLE_GAP_SECONDS 1.0

struct window {
    struct worker_pool *pool;
    const struct window_plan *plan;
    enum window_end end;
    enum phase phase;
    uint64_t now_ns, go_ns, open_ns, close_ns;
    struct cadence cadence;
    struct series series;
    struct cpu_meter *meter;
    double metered_seconds;
    struct suspension suspension;
    double suspended_seconds;
};

static struct {
    window_gate *wait;
    void *context;
} common_start;

void window_set_gate(window_gate *gate, void *context)
{
    common_start.wait = gate;
    common_start.context = context;
}

bool window_has_gate(void)
{
    return common_start.wait != NULL;
}

void window_await_gate(const struct measurement *measurement)
{
    if (common_start.wait)
        common_start.wait(measurement, common_start.context);
}

static struct totals all_phases(const struct worker_pool *pool)
{
    struct totals sum = {0};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct totals totals = pool_totals(pool, phase);
        sum.ops += totals.ops;
        sum.bytes += totals.bytes;
        sum.last_ns = MAX(sum.last_ns, totals.last_ns);
    }
    return sum;
}

static double silence(const struct window *window)
{
    return seconds_of(window->now_ns - window->cadence.progressed_ns);
}

static bool is_stalled(const struct window *window)
{
    const struct window_plan *plan = window->plan;
    double grace_seconds = 0;
    for (size_t i = 0; i < pool_size(window->pool); i++)
        grace_seconds += (double)pool_worker(window->pool, i)->settling_bytes / SLOWEST_FLUSH_RATE;
    const double silent = silence(window) - MIN(grace_seconds, LONG_STALL_SECONDS);
    if (plan->stall_seconds > 0)
        return silent > plan->stall_seconds;
    const double overdue = seconds_of(window->now_ns - window->go_ns) - plan->seconds;
    return silent > LONG_STALL_SECONDS ||
           (silent > STALL_SECONDS && (overdue > STALL_SECONDS || window->phase == PHASE_DRAIN));
}

static void sleep_and_observe(struct window *window, uint64_t pause_ns)
{
    suspension_mark(&window->suspension);
    clock_sleep_until(clock_ns() + pause_ns);
    const double suspended = suspension_since(&window->suspension, seconds_of(pause_ns));
    window->now_ns = clock_ns();
    // The workers stood still too, which is no silence of the target's.
    if (suspended > 0)
        window->cadence.progressed_ns = window->now_ns;
    window->suspended_seconds += suspended;
    const struct totals totals = all_phases(window->pool);
    cadence_observe(&window->cadence, window->now_ns, totals.ops + totals.bytes);
    progress_tick();
}

// Waits a little, and says whether the run goes on.
static bool tick(struct window *window, uint64_t pause_ns)
{
    const struct window_plan *plan = window->plan;
    sleep_and_observe(window, pause_ns);
    // Read first: a worker marks its failure before it counts as finished.
    const bool finished = pool_finished(window->pool);
    if (pool_failure(window->pool))
        window->end = WINDOW_FAILED;
    else if (finished)
        return false;
    else if (interrupt_signal())
        window->end = WINDOW_INTERRUPTED;
    else if (plan->on_tick && !plan->on_tick(plan->context, window->phase))
        window->end = WINDOW_CANCELLED;
    else if (is_stalled(window))
        window->end = WINDOW_STALLED;
    return window->end == WINDOW_DONE;
}

static void enter(struct window *window, enum phase phase)
{
    pool_set_phase(window->pool, phase);
    window->phase = phase;
    if (window->plan->on_phase)
        window->plan->on_phase(window->plan->context, phase);
}

// Ticks are fine only near an edge, where a coarse one would miss a short lull.
static uint64_t pause_before(const struct window *window, uint64_t edge_ns)
{
    const bool fine =
        window->now_ns + TICK_NS >= edge_ns || ns_of(window->series.interval_seconds) < TICK_NS;
    return fine ? FINE_TICK_NS : TICK_NS;
}

// Bytes that are counted as they move give a rate, but only a whole operation gives a latency.
static bool awaits_an_operation(const struct window *window)
{
    return window->plan->op_bytes > 0 && pool_totals(window->pool, window->phase).ops == 0;
}

static bool warm_up(struct window *window)
{
    const uint64_t edge_ns = window->go_ns + ns_of(window->plan->warm_up_seconds);
    enter(window, PHASE_WARM_UP);
    while (tick(window, pause_before(window, edge_ns)))
        if (window->now_ns >= edge_ns && cadence_at_edge(&window->cadence, window->now_ns) &&
            !awaits_an_operation(window))
            return true;
    return false;
}

// The window opens at the last completion of the warm-up.
static uint64_t opening(const struct window *window)
{
    const uint64_t last_ns = pool_totals(window->pool, PHASE_WARM_UP).last_ns;
    return MAX(window->go_ns, last_ns);
}

static void extend_series(struct window *window, uint64_t at_ns, uint64_t bytes)
{
    if (at_ns > window->open_ns)
        series_advance(&window->series, seconds_of(at_ns - window->open_ns), (double)bytes);
}

static bool is_steady(const struct window *window, double elapsed)
{
    return window->plan->least_seconds > 0 && elapsed >= window->plan->least_seconds &&
           series_margin(window->series.rates, window->series.count) <= STEADY_MARGIN;
}

// A silence is no gap in the flow where operations usually take about that long.
static bool is_in_gap(const struct window *window)
{
    const double silent = silence(window);
    if (silent <= VISIBLE_GAP_SECONDS)
        return false;
    const double ops = (double)all_phases(window->pool).ops;
    return ops == 0 || silent > 2 * seconds_of(window->cadence.progressed_ns - window->go_ns) / ops;
}

static void hold_window(struct window *window)
{
    const struct window_plan *plan = window->plan;
    // Half a millisecond short still counts, or a throttle's jitter would add a whole cycle.
    const uint64_t edge_ns = window->open_ns + ns_of(plan->seconds - 0.0005);
    while (tick(window, pause_before(window, edge_ns))) {
        // With no warm-up the window did not open between bursts, so it need not close there.
        if (plan->warm_up_seconds > 0 && !cadence_at_edge(&window->cadence, window->now_ns))
            continue;
        const struct totals totals = pool_totals(window->pool, PHASE_WINDOW);
        const size_t intervals = window->series.count;
        const bool gap = is_in_gap(window);
        extend_series(window, gap ? window->now_ns : totals.last_ns, totals.bytes);
        if (awaits_an_operation(window))
            continue;
        if (totals.last_ns >= edge_ns)
            return;
        if (!gap && window->series.count != intervals &&
            is_steady(window, window->series.last_seconds))
            return;
    }
}

static void drain(struct window *window)
{
    enter(window, PHASE_DRAIN);
    const uint64_t began_ns = clock_ns();
    if (window->end == WINDOW_DONE)
        while (tick(window, seconds_since(began_ns) < 0.02 ? FINE_TICK_NS / 4 : FINE_TICK_NS))
            continue;
    // After an early end, a healthy target still gets a moment to make its writes durable.
    while (window->end != WINDOW_STALLED && !pool_finished(window->pool) &&
           seconds_since(began_ns) < EARLY_DRAIN_SECONDS)
        sleep_and_observe(window, FINE_TICK_NS);
    if (window->end == WINDOW_DONE && pool_failure(window->pool))
        window->end = WINDOW_FAILED;
}

static void describe_placement(const struct worker_pool *pool, struct measurement *measurement)
{
    bool listed[MAX_CPUS] = {0};
    measurement->cpus.count = 0;
    for (size_t i = 0; i < pool_size(pool); i++) {
        const int cpu = pool_worker(pool, i)->cpu;
        if (listed[cpu] || pool_group_of(pool, i)->uncounted)
            continue;
        listed[cpu] = true;
        const int node = placement_node_of(cpu);
        measurement->node = measurement->cpus.count == 0 || measurement->node == node ? node : -1;
        LIST_PUSH(measurement->cpus, cpu);
    }
}

static bool has_stepped_down(const struct series *series, double whole_op_bytes, struct fall *step)
{
    if (!series_find_step_down(series->rates, series->count, step))
        return false;
    const double seconds_after = (double)(series->count - step->at) * series->interval_seconds;
    return fmin((double)step->at * series->interval_seconds, seconds_after) >= MIN_LEVEL_SECONDS &&
           !(step->after * seconds_after < MIN_LEVEL_OPS * whole_op_bytes);
}

static void describe_series(const struct series *series, double op_bytes,
                            struct measurement *measurement)
{
    const bool whole_ops = op_bytes == 0 && measurement->ops > 0;
    const double bytes_per_op = op_bytes > 0 ? op_bytes : measurement->bytes / measurement->ops;
    double peak = 0;
    measurement->series.interval_seconds = series->count ? series->interval_seconds : NAN;
    for (size_t i = 0; i < series->count; i++) {
        LIST_PUSH(measurement->series.bytes_per_second, round(series->rates[i]));
        peak = MAX(peak, series->rates[i]);
    }
    if (series->count && (whole_ops || measurement->ops >= (double)series->count))
        measurement->peak_ops_per_second = fmax(peak / bytes_per_op, measurement->ops_per_second);

    struct fall step = {0};
    const bool stepped =
        !measurement->incomplete && has_stepped_down(series, whole_ops ? bytes_per_op : 0, &step);
    const size_t first = stepped ? step.at + 1 : 0;
    if (stepped) {
        // The final sync drains what a cache took in the burst, so it is not charged to the rate
        // after the step. That rate can still be no more than the whole window's, with the sync.
        const double sustained = MIN(step.after, measurement->bytes_per_second);
        measurement->step_down =
            (struct step_down){(double)step.at * series->interval_seconds, step.before, sustained};
        measurement->bytes_per_second = sustained;
        measurement->ops_per_second = measurement->ops > 0 ? sustained / bytes_per_op : NAN;
    }
    // The series is smoothed between completions, so a handful of them must not look exact.
    const double steps = stepped || !whole_ops ? NAN : measurement->ops;
    measurement->margin =
        series_margin_of_steps(series->rates + first, series->count - first, steps);
    if (known(measurement->margin) && whole_ops)
        measurement->margin = MAX(measurement->margin, 0.5 / measurement->ops);
}

static void describe_window(struct window *window, const struct window_outcome *outcome,
                            struct measurement *measurement)
{
    // A run that ended in its warm-up is described by that, since there is nothing else.
    const bool opened = pool_totals(window->pool, PHASE_WINDOW).last_ns != 0;
    const enum phase phase = opened ? PHASE_WINDOW : PHASE_WARM_UP;
    const struct totals totals = pool_totals(window->pool, phase);
    const uint64_t from_ns = opened ? opening(window) : window->go_ns;
    const uint64_t to_ns = window->end == WINDOW_STALLED ? window->close_ns : totals.last_ns;
    measurement->incomplete = window->end != WINDOW_DONE;
    measurement->suspended_seconds =
        window->suspended_seconds > 0 ? window->suspended_seconds : NAN;
    describe_placement(window->pool, measurement);
    if (totals.last_ns == 0 || to_ns <= from_ns)
        return;

    // The final sync covers the warm-up's writes too, so the window pays only its share.
    const double active = seconds_of(to_ns - from_ns);
    const double share = (double)totals.bytes / (double)MAX(outcome->whole.bytes, 1);
    measurement->started_at = clock_epoch_at(from_ns);
    measurement->seconds = active + outcome->settle_seconds * share;
    measurement->bytes = (double)totals.bytes;
    measurement->ops = (double)totals.ops;
    measurement->bytes_per_second = measurement->bytes / measurement->seconds;
    const double op_bytes = window->plan->op_bytes;
    const double ops = op_bytes > 0 ? measurement->bytes / op_bytes : measurement->ops;
    measurement->ops_per_second = ops / measurement->seconds;

    struct histogram *histogram = alloc_zeroed(1, sizeof *histogram);
    pool_latency(window->pool, phase, histogram);
    latency_from_histogram(&measurement->latency_ns, histogram);
    distribution_from_histogram(&measurement->histogram, histogram);
    free(histogram);

    if (!opened)
        return;
    extend_series(window, to_ns, totals.bytes);
    describe_series(&window->series, op_bytes, measurement);
    struct cpu_cost *cpu = &measurement->cpu;
    cpu->seconds *= active / window->metered_seconds; // its edges lag the window's a little
    cpu->ns_per_op = totals.ops ? cpu->seconds * 1e9 / ops : NAN;
    cpu->ns_per_byte = totals.bytes ? cpu->seconds * 1e9 / measurement->bytes : NAN;
}

static struct window_outcome outcome_of(const struct window *window)
{
    struct window_outcome outcome = {
        .end = window->end,
        .silent_seconds = seconds_of(window->cadence.longest_silence_ns),
        .whole = all_phases(window->pool),
        .whole_seconds = seconds_since(window->go_ns),
    };
    for (size_t i = 0; i < pool_size(window->pool); i++) {
        const uint64_t settle_ns = pool_worker(window->pool, i)->settle_ns;
        outcome.settle_seconds = MAX(outcome.settle_seconds, seconds_of(settle_ns));
    }
    return outcome;
}

struct window_outcome window_run(struct worker_pool *pool, const struct window_plan *plan,
                                 struct measurement *measurement)
{
    if (plan->headline)
        window_await_gate(measurement);
    struct window window = {.pool = pool, .plan = plan, .go_ns = clock_ns()};
    window.now_ns = window.go_ns;
    cadence_start(&window.cadence, window.go_ns);
    const double shortest = plan->least_seconds > 0 ? plan->least_seconds : plan->seconds;
    series_start(&window.series, plan->interval_seconds > 0 ? plan->interval_seconds
                                                            : CLAMP(shortest / 16, 0.01, 0.25));

    if (plan->warm_up_seconds <= 0 || warm_up(&window)) {
        enter(&window, PHASE_WINDOW);
        window.meter = cpu_meter_start(pool);
        window.open_ns = opening(&window);
        hold_window(&window);
    }
    pool_set_phase(pool, PHASE_DRAIN);
    window.close_ns = clock_ns();
    if (window.meter)
        window.metered_seconds = cpu_meter_stop(window.meter, &measurement->cpu);
    drain(&window);

    const struct window_outcome outcome = outcome_of(&window);
    describe_window(&window, &outcome, measurement);
    measurement->cpu.reference_ns = cpu_reference_ns();
    return outcome;
}
