#include "stats/summary.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

double summary_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return count ? sum / (double)count : NAN;
}

double summary_deviation(const double *values, size_t count)
{
    const double mean = summary_mean(values, count);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}

int compare_numbers(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double summary_quantile(const double *values, size_t count, double share)
{
    if (count == 0)
        return NAN;
    double *sorted =
        memcpy(alloc_resize(NULL, count, sizeof *sorted), values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    const double position = share * (double)(count - 1);
    const size_t below = (size_t)position;
    const double above = sorted[MIN(below + 1, count - 1)];
    const double value = sorted[below] + (above - sorted[below]) * (position - (double)below);
    free(sorted);
    return value;
}

double summary_t95(double degrees_of_freedom)
{
    static const double few[] = {12.706, 4.303, 3.182, 2.776};
    const double n = degrees_of_freedom;
    if (!(n >= 1))
        return NAN;
    if (n < 5)
        return few[(size_t)n - 1];
    // The expansion about the normal quantile is within 0.1% from here on.
    return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.5558 / (n * n * n);
}
