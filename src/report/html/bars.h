// Named horizontal bars along one axis, each with its value in words beside it.
#pragma once

#include "report/html/axis.h"
#include "report/html/sheet.h"

struct bar {
    char *name, *reading;
    char *remark; // shown on hover; may be NULL
    double from, to;
    double whole;     // the end of a pale bar behind it, or NAN
    double low, high; // the ends of an interval, or NAN
    enum tone tone;
    bool muted;
};

struct bars {
    struct axis axis;
    bool wide;
    double rule; // a value to mark with a line, unless it is 0
    LIST(struct bar) list;
};

// A bar from zero that reads as its value. It is valid until the next is added.
struct bar *bars_add(struct bars *bars, const char *name, double value);

// Draws them as a figure, unless there are none, and frees them. The caption may be NULL.
void bars_draw(struct sheet *sheet, struct bars *bars, const char *title, const char *caption);
