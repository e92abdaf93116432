// What a change would do to a run: the same counts at the changed prices, with what overlapped
// still overlapping, up to the next ceiling.
#pragma once

#include "diagnose/explain/run.h"
#include "diagnose/explain/what_if.h"

// Adds a prediction for each change; with none, for those that people usually try. Sets the gain.
void predict_run(struct run *run, const struct what_if_list *changes);
// The same for a run that has outrun its disk, from the rate that it can sustain.
void predict_sustained(struct run *run, const struct what_if_list *changes);

// ---- For the files that make the estimates.

// Where the evidence leaves room, an estimate leans one way: three of them give a range.
enum lean {
    LEAN_WORSE = -1,
    LEAN_NONE,
    LEAN_BETTER
};

// The time that the same work would take, as a multiple of the present time. NAN if unknown.
struct estimate {
    double time;
    enum cause cause;
};

struct forecast {
    const struct run *run;
    const struct what_if *change;
    enum lean lean;
    struct prediction *prediction; // takes doubts and citations
};

struct estimate estimate_watched(const struct forecast *forecast);

// Raises the estimate to a ceiling's time, if that is longer.
void estimate_bound(struct estimate *estimate, double time, enum cause cause);
void forecast_doubt(const struct forecast *forecast, const char *doubt);
void forecast_cite(const struct forecast *forecast, const struct measurement *test);

// The share of the new ceiling that a bound's traffic would take; its present share if the change
// leaves it alone.
double share_after(const struct forecast *forecast, const struct bound *bound);
