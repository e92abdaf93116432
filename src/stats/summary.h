// Summaries of a few numbers. Each is NAN when there are too few.
#pragma once

#include <stddef.h>

// Orders doubles from low to high, for qsort and bsearch.
int compare_numbers(const void *left, const void *right);

double summary_mean(const double *values, size_t count);

// The sample standard deviation.
double summary_deviation(const double *values, size_t count);

// Interpolated; share 0.5 is the median.
double summary_quantile(const double *values, size_t count, double share);

// Student's t for a two-sided 95% interval; for several, wide enough that all hold together.
double summary_t95(double degrees_of_freedom, size_t intervals);
