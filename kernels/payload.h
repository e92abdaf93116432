// Data that no layer below can compress or deduplicate.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A stream of random 64-bit numbers (SplitMix64). Any value is a good seed.
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

// Uniform below `bound`, by a multiplication where a remainder would cost a division.
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)random_next(state) * bound) >> 64);
}

// A seed that differs between calls, threads and runs.
uint64_t random_seed(void);

#define PAYLOAD_LANES 16

struct payload {
    uint64_t first[PAYLOAD_LANES], second[PAYLOAD_LANES];
};

void payload_seed(struct payload *payload, uint64_t seed);

// Overwrites every byte with fresh random data.
void payload_fill(struct payload *payload, void *buffer, size_t bytes);

// The same for a buffer that only a device reads. It goes past the CPU's caches, which would first
// fetch each old line back from wherever the device's last read left it.
void payload_fill_for_device(struct payload *payload, void *buffer, size_t bytes);
