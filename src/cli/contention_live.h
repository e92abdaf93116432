// Shows a recording as it grows: a screen that is redrawn on a terminal, and a log elsewhere.
#pragma once

#include "model/result.h"
#include "model/timeline.h"
#include "observe/cpu_budget.h"

struct live_view {
    double interval_seconds, shown_until_seconds;
    bool on_terminal;
    size_t lines;          // of the screen as last drawn, or of the log so far
    struct result *so_far; // the episodes on the screen
    struct cpu_budget diagnosing;
};

void live_view_start(struct live_view *view, double interval_seconds);
// After each sample.
void live_view_update(struct live_view *view, struct timeline *timeline);
// Makes way for the result.
void live_view_end(struct live_view *view);
