#include "observe/downsample.h"

// A share that moves by a quarter counts about as much as a figure that doubles.
#define SHARE_WEIGHT 3.0

static double squared(double difference)
{
    return known(difference) ? difference * difference : 0;
}

double ratio_step(double here, double next, double floor)
{
    return squared(log((here + floor) / (next + floor)));
}

double share_step(double here, double next)
{
    return squared(SHARE_WEIGHT * (fmax(here, 0) - fmax(next, 0)));
}

double joined_figure(enum joining joining, double here, double next, double next_share)
{
    if (!known(here) || !known(next) || joining == JOIN_LARGEST)
        return fmax(here, next);
    return joining == JOIN_LATEST ? next : here + (next - here) * next_share;
}

void downsample(struct samples samples, size_t capacity)
{
    const size_t recent = capacity / 5;
    for (; samples.count > MAX(capacity, 1); samples.count--) {
        const double last = samples.end_seconds(samples.series, samples.count - 1);
        size_t best = 0;
        double best_share = 0.5;
        double least = INFINITY;
        double start = 0;
        for (size_t at = 0; at + 1 + recent < samples.count; at++) {
            const double middle = samples.end_seconds(samples.series, at);
            const double end = samples.end_seconds(samples.series, at + 1);
            const double next_share = (end - middle) / (end - start);
            // Ward's criterion: the squared error that joining would add. The constant makes equal
            // samples join evenly, the shortest first, and old detail is worth less.
            const double cost = (1e-3 + samples.step(samples.series, at)) * (middle - start) *
                                next_share / sqrt(last - start);
            if (cost < least) {
                least = cost;
                best = at;
                best_share = next_share;
            }
            start = middle;
        }
        samples.join(samples.series, best, best_share);
    }
}
