// Short trials that raise a load until its rate stops growing. A disk or a link says how a trial
// is run and which loads are allowed; the ceiling is then measured afresh at the load chosen.
#pragma once

#include "model/measurement.h"

#define SEARCH_GROWTH 1.05 // a smaller gain is noise
#define SEARCH_STRIDE 4    // between the depths tried

enum search_axis {
    AXIS_BLOCK,
    AXIS_DEPTH,
    AXIS_WORKERS,
};

// On a link, the depth is the number of flows, and the other two are 1.
struct search_point {
    uint64_t block_bytes, depth, workers;
};

struct search_trial {
    struct search_point point;
    double rate;
    struct measurement *measurements[2]; // the result's; a two-way stream has a second
};

struct search;

struct search_subject {
    // Fills in the trial's rate and measurements. False ends the search.
    bool (*run)(struct search *search, struct search_trial *trial);
    // Optional: how long the load would take, or INFINITY if it must not be tried.
    double (*seconds_for)(const struct search *search, struct search_point point);
    // Optional: whether it is known already that more along this axis cannot help.
    bool (*is_capped)(const struct search *search, enum search_axis axis);
};

struct search {
    const struct search_subject *subject;
    void *context;
    uint64_t deadline_ns; // no trial starts that would end after this
    double last_seconds;  // that the latest trial took
    bool ended;           // by the subject
    LIST(struct search_trial) trials;
};

struct search search_start(const struct search_subject *subject, void *context, double seconds);
void search_free(struct search *search);

double search_in_flight(struct search_point point);
bool search_has_time(const struct search *search, struct search_point point);

// Runs a trial, whatever the time. Like all pointers to trials, it is good until the next; NULL if
// the subject ended the search.
const struct search_trial *search_try(struct search *search, struct search_point point);

// Runs a trial again if there is time, and gives it the mean rate. Returns the share by which the
// two differed, or NAN.
double search_retry(struct search *search, size_t index);

// Where noise hides which of several loads is best, any will do, and the same should be taken each
// time: the one nearest to `usual` that came within `noise` of the best, with the fewest workers.
struct search_point search_usual(const struct search *search, struct search_point usual,
                                 double noise);

struct search_climb {
    enum search_axis axis;
    uint64_t stride, most;
    unsigned patience; // trials in a row that may gain nothing; 0 stops at the first
    bool trades_depth; // halve the depth where a step would not be allowed otherwise
};

// Raises one axis from a point that has been tried. Returns the last trial's rate over the best
// before it, or NAN if there was none.
double search_climb(struct search *search, struct search_point from, struct search_climb climb);

// These give NULL if there is no such trial.
const struct search_trial *search_best(const struct search *search);
const struct search_trial *search_trial_at(const struct search *search, struct search_point point);

// The trial with the least in flight that reached `rate` with this block.
const struct search_trial *search_lightest(const struct search *search, uint64_t block_bytes,
                                           double rate);

// The same for 95% of a ceiling, after one more trial between it and the next lighter, time
// allowing.
const struct search_trial *search_knee(struct search *search, uint64_t block_bytes, double ceiling);

// The best rate with more in flight at the same block, over the trial's own; NAN if none was tried.
double search_gain_above(const struct search *search, const struct search_trial *trial);
