// One timed run of a worker pool: a warm-up, the measured window, and the drain.
#pragma once

#include "model/result.h"
#include "run/worker_pool.h"

struct window_plan {
    double warm_up_seconds;  // 0 counts from the very first operation
    double seconds;          // the window; it also ends when the workers run out of work
    double least_seconds;    // if not 0, stop from here on as soon as the figure is steady
    double stall_seconds;    // give up after this long without a completion; 0 for the usual rule
    double interval_seconds; // of the series; 0 to suit the window
    double op_bytes; // if not 0, the size of operations whose bytes are counted as they move
    bool headline;   // a figure to report, as against a trial: waits for the common start

    // Both optional. `on_phase` is called just after each change of phase. `on_tick` is called at
    // least every 50 ms, and ends the run early by returning false.
    void (*on_phase)(void *context, enum phase phase);
    bool (*on_tick)(void *context, enum phase phase);
    void *context;
};

enum window_end {
    WINDOW_DONE,
    WINDOW_INTERRUPTED, // by a signal
    WINDOW_CANCELLED,   // by on_tick
    WINDOW_FAILED,      // see pool_failure
    WINDOW_STALLED,
};

struct window_outcome {
    enum window_end end;
    double silent_seconds; // the longest stretch without a completion
    double settle_seconds; // making writes durable; the window's share of it is in the clock
    struct totals whole;   // over all phases, to set against the kernel's counters
    double whole_seconds;
};

// Sets the worker pool off, runs it to the end, and fills the measurement's window figures:
// started_at, bytes, ops, seconds, the rates, margin, latency, histogram, series, step_down, cpu,
// cpus, node, suspended_seconds and `incomplete`. After an early end they cover what was done until
// then.
struct window_outcome window_run(struct worker_pool *pool, const struct window_plan *plan,
                                 struct measurement *measurement);

// With several hosts, headline runs wait here with their workers ready, so that all start together.
typedef void window_gate(const struct measurement *measurement, void *context);
void window_set_gate(window_gate *gate, void *context);
bool window_has_gate(void);

// The same wait, for a caller that has more to do between it and window_run.
void window_await_gate(const struct measurement *measurement);
