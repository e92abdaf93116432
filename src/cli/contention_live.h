// Shows a recording as it grows: a screen that is redrawn on a terminal, and a log elsewhere.
#pragma once

#include "model/result.h"
#include "model/timeline.h"
#include "observe/cpu_budget.h"

#include <sys/types.h>

struct live_view {
    double interval_seconds, shown_until_seconds;
    bool printing, on_terminal;
    size_t lines; // of the screen that is to be drawn over, or logged so far
    const char *gauges_file;
    pid_t gauges_writer; // the child that is saving them, or 0
    struct result *so_far;
    struct cpu_budget diagnosing;
};

// Each interval it prints, if `printing`, and rewrites the gauges, unless that file is NULL.
void live_view_start(struct live_view *view, double interval_seconds, bool printing,
                     const char *gauges_file);
void live_view_update(struct live_view *view, struct timeline *timeline);

// Takes a screen away, to make room for the answer.
void live_view_end(struct live_view *view);
