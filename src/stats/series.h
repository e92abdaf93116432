// A counter's growth over time, in constant memory: when full, the interval doubles.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SERIES_CAPACITY 1024

struct series {
    double interval_seconds;
    size_t count; // whole intervals so far
    double rates[SERIES_CAPACITY];
    double last_seconds, last_total, total_at_edge;
};

// The counter is 0 at time 0.
void series_start(struct series *series, double interval_seconds);

// The counter stood at `total` at this time. Growth is spread evenly since the previous call, so
// a few large completions do not alias against the interval.
void series_advance(struct series *series, double seconds, double total);

// Half the width of the mean's 95% interval, as a share of the mean; NAN under three samples.
// Allows for neighbouring samples being alike.
double series_margin(const double *rates, size_t count);

// The same for a total that grew in this many equal steps, such as whole blocks. If it never
// strayed a whole step from a straight line, its samples differ by rounding alone, which does not
// add up.
double series_margin_of_steps(const double *rates, size_t count, double steps);

struct fall {
    size_t at; // the first sample at the lower level
    double before, after;
};

// Finds a lasting fall from one level to a clearly lower one. A dip or a slow drift is not one.
bool series_find_step_down(const double *rates, size_t count, struct fall *step);

// Five rounds come out this much steadier than their source is, by chance, once in fifty times.
#define CHANCE_FACTOR 3

// The standard deviation as a share of the mean; NAN under two.
double series_spread(const double *rates, size_t count);

// The margin of the mean of separate rounds; NAN under two. So few say little of their own spread,
// so it is drawn towards the usual one, if that is not NAN and chance could explain the difference.
double series_margin_of_rounds(const double *rates, size_t count, double usual_spread);

// The first of the rounds since the rate last fell by this factor and stayed down; 0 if it never
// did.
size_t series_last_level(const double *rates, size_t count, double fall);
