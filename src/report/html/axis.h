// An axis: the range that it covers, and round numbers to mark along it.
#pragma once

#include "model/quantity.h"

#define MAX_TICKS 12

enum spacing {
    SPACING_LINEAR, // always includes zero
    SPACING_DECADES,
    SPACING_DOUBLINGS,
    SPACING_NINES, // values are shares, with 90%, 99% and 99.9% evenly apart
};

struct axis {
    const char *title;
    enum quantity quantity;
    enum spacing spacing;
    double utc_start; // if not 0, values are seconds from this moment, and are shown as UTC
    bool tight;       // ends at the last value, not at the next round number

    // Set by axis_include and axis_finish.
    bool has_values;
    double low, high;
    double ticks[MAX_TICKS];
    size_t tick_count;
};

// Whether the value has a place on such an axis. Files can hold anything.
bool axis_can_show(const struct axis *axis, double value);
// Widens the axis, if it can show the value.
void axis_include(struct axis *axis, double value);
void axis_finish(struct axis *axis);

// From 0 to 100.
double axis_percent(const struct axis *axis, double value);
double axis_value_at(const struct axis *axis, double percent);

struct label axis_format(const struct axis *axis, double value);
// The same without zeros after the point.
struct label axis_tick_label(const struct axis *axis, size_t tick);
// "minor" for the ticks whose labels a narrow chart leaves out, and otherwise "major".
const char *axis_tick_class(const struct axis *axis, size_t tick);
