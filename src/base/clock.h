#pragma once

#include <math.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MS UINT64_C(1000000)

// Monotonic, and the same in every process of this machine.
static inline uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

// Any clock, such as a CPU clock; NAN if it cannot be read.
static inline double clock_seconds(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) < 0 ? NAN : (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double seconds_of(uint64_t ns)
{
    return (double)ns / 1e9;
}

static inline uint64_t ns_of(double seconds)
{
    return seconds > 0 ? (uint64_t)(seconds * 1e9) : 0;
}

static inline double seconds_since(uint64_t start_ns)
{
    return seconds_of(clock_ns() - start_ns);
}

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

// Seconds since 1970 at a reading of clock_ns().
double clock_epoch_at(uint64_t ns);

// Returns early if a signal is caught.
void clock_sleep_until(uint64_t ns);
