// One disk figure, from a load with parameters left open to a judged measurement in the result.
#pragma once

#include "jobs/disk/search.h"
#include "jobs/disk/workers.h"
#include "run/window.h"

// All zeros is a headline that is taken behind any cache and burst, in rounds.
struct disk_options {
    double seconds;        // one window of this length instead, with no look for caches or bursts
    double round_seconds;  // 0 for the usual
    double search_seconds; // for preparation, search and probes; 0 for the whole budget
    enum scope scope;      // absent means total
    const char *stage;
    double offered_share;
    const struct measurement *like; // a ceiling whose search this run reuses, so nothing is probed
    double sustained_seconds;       // wait this long for the rate to step down
    bool user_timed;                // `seconds` was given, so say what that cannot rule out
    bool glance;      // with `seconds`, still look for a read cache, but write no more to pass it
    bool interleaved; // its step takes its rounds in turns with others: see steps_add_rounds
};

// Prepares the target, searches or chooses whatever is 0 in the load and fills it in, then measures
// afresh. NULL if the session stopped first; a measurement that is `incomplete` if it stopped
// later. For `files` it adds one measurement for each phase, and returns the first.
struct measurement *disk_measure(struct disk_session *session, struct disk_load *load,
                                 const struct disk_options *options);

// The same in parts, so that the rounds of several figures can take turns.
struct disk_figure {
    struct disk_session *session;
    struct disk_load given, load;
    struct disk_options options;
    struct disk_search search;
    double probing_seconds;
    struct rounds rounds;
    bool in_rounds, outlasted;
    struct round_stretch held;
    struct measurement *measurement; // the result's; until the finish, from the first rounds only
};

// The figure points into itself, so it must not be moved. Returns whether it may wait for its
// further rounds; it must be finished in any case.
bool disk_figure_begin(struct disk_figure *figure, struct disk_session *session,
                       const struct disk_load *load, const struct disk_options *options);
bool disk_figure_round(struct disk_figure *figure, bool late);
// With `all_rounds`, it first takes those that are missing, back to back.
void disk_figure_finish(struct disk_figure *figure, bool all_rounds);

// The longest that a figure takes on a healthy disk with no cache, apart from filling a given
// --size and from what is done once for the target.
double disk_measure_seconds(const struct disk_load *load, const struct disk_options *options);

// For the phases of `files`: the plan of a single window, and the judging and adding of a
// measurement.
struct window_plan disk_options_plan(const struct disk_options *options);
struct measurement *disk_conclude(struct disk_session *session, struct measurement *measurement,
                                  const struct disk_options *options);
