#include "base/clock.h"

double clock_epoch_at(uint64_t ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9 + seconds_of(ns) - seconds_of(clock_ns());
}

void clock_sleep_until(uint64_t ns)
{
    const struct timespec until = timespec_of(ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
