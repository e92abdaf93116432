// A seeded generator for property tests. IOCEIL_SEED tries another sequence.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static inline uint64_t random_seed(void)
{
    const char *text = getenv("IOCEIL_SEED");
    return text ? strtoull(text, NULL, 10) : 1;
}

// SplitMix64.
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

// Spread evenly over the powers of ten between the two.
static inline double random_magnitude(uint64_t *state, double least, double most)
{
    return least * pow(most / least, (double)(random_next(state) >> 11) * 0x1p-53);
}
