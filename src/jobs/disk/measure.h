// One disk figure, from a load with parameters left open to a judged measurement in the result.
#pragma once

#include "jobs/disk/workers.h"
#include "run/window.h"

// All zeros is a headline that runs until it is steady.
struct disk_options {
    double seconds;        // the window; 0 stops when the figure is steady
    double most_seconds;   // the longest such window; 0 for the usual
    double search_seconds; // for preparation, search and probes; 0 for the whole budget
    enum scope scope;      // absent means total
    const char *stage;
    double offered_share;
    const struct measurement *like; // a ceiling whose search this run reuses, so nothing is probed
};

// Refuses a load that the target cannot take as it is given.
int disk_load_check(const struct disk_session *session, const struct disk_load *load,
                    struct error *error);

// Prepares the target, searches or chooses whatever is 0 in the load and fills it in, then measures
// afresh. NULL if the session stopped first; a measurement that is `incomplete` if it stopped
// later. For `files` it adds one measurement for each phase, and returns the first.
struct measurement *disk_measure(struct disk_session *session, struct disk_load *load,
                                 const struct disk_options *options);

// The longest that disk_measure takes on a healthy disk, apart from filling a given --size.
double disk_measure_seconds(const struct disk_load *load, const struct disk_options *options);

// Fills in what a load leaves open and no search will find.
void disk_load_choose(const struct disk_session *session, struct disk_load *load);

// For the phases of `files`: the plan of an aim, and the judging and adding of a measurement.
struct window_plan disk_options_plan(const struct disk_options *options);
struct measurement *disk_conclude(struct disk_session *session, struct measurement *measurement,
                                  const struct disk_options *options);
