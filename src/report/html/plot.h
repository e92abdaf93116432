// Lines against two axes. Marks are placed in percent, so a plot fits any width and its text keeps
// its size. Lines differ in dashes and markers as well as in colour.
#pragma once

#include "report/html/axis.h"
#include "report/html/sheet.h"

#define MAX_TRACES 6

struct point {
    double x, y;
};

struct trace {
    char *name;
    // With steps, a point's y holds from the previous point's x up to its own. NAN leaves a gap.
    LIST(struct point) points;
    double highest; // set when it is drawn
};

// A stretch of x to shade.
struct band {
    double from, to;
    char *name;
    const char *kind; // gives it a colour and its entry in the legend; NULL for `bands_name`
};

// A level of y to rule.
struct level {
    double y;
    const char *name;
};

struct plot {
    struct axis x, y;
    bool steps;          // or else markers, joined in order of x
    bool lanes;          // steps only: each trace is filled, in a lane of its own, to its own scale
    bool parts_of_whole; // the lanes are shares, and have one scale
    bool wide;
    struct trace traces[MAX_TRACES];
    size_t trace_count;
    LIST(struct band) bands;
    const char *bands_name; // in the legend
    struct level level;     // drawn if it has a name
};

// Starts the next trace, to which plot_point adds. There is room for MAX_TRACES.
void plot_trace(struct plot *plot, const char *name);
void plot_point(struct plot *plot, double x, double y);

// Adds a whole trace, unless it stays at zero or there is no room.
void plot_column(struct plot *plot, const char *name, const struct number_list *xs,
                 const struct number_list *ys);

// Draws it as a figure, unless there is nothing to see, and frees it. The caption may be NULL.
void plot_draw(struct sheet *sheet, struct plot *plot, const char *title, const char *caption);
