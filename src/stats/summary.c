#include "stats/summary.h"

#include "base/alloc.h"

#include <math.h>
#include <string.h>

#define MAX_FREEDOM 500 // beyond which t is the normal quantile, within 0.5%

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

// The share of Student's distribution within t = sqrt(freedom) * tan(angle) of zero.
static double share_within(double angle, unsigned freedom)
{
    const bool odd = freedom % 2;
    double term = odd ? cos(angle) : 1;
    double sum = 0;
    for (unsigned power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double summary_t95(double degrees_of_freedom, size_t intervals)
{
    if (!(degrees_of_freedom >= 1))
        return NAN;
    const unsigned freedom = (unsigned)fmin(degrees_of_freedom, MAX_FREEDOM);
    double low = 0;
    double high = M_PI_2;
    while (high - low > 1e-10) {
        const double middle = (low + high) / 2;
        *(share_within(middle, freedom) < 1 - 0.05 / (double)intervals ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low);
}
