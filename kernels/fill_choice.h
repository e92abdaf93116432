// Whether to fill a device's buffers through the CPU's caches or past them. Through them measured a
// third cheaper while the buffers stayed there, and three times dearer when the device's reads
// took them away. That changes within a run, so both ways are timed in turns.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FILL_TURNS_PER_TRIAL 16 // of the way that was dearer

struct fill_choice {
    unsigned buffers; // that are filled in turn; 0 never leaves the caches
    bool streams;     // the next fill should pass the caches
    unsigned filled, turns;
    uint64_t spent_ns, turn_ns[2];
};

// A turn fills every buffer twice. The first time finds it where the other way left it, and does
// not count.
static inline void fill_choice_count(struct fill_choice *choice, uint64_t took_ns)
{
    choice->spent_ns += ++choice->filled > choice->buffers ? took_ns : 0;
    if (choice->filled < 2 * choice->buffers)
        return;
    choice->turn_ns[choice->streams] = choice->spent_ns;
    choice->filled = 0;
    choice->spent_ns = 0;
    const bool streaming_is_cheaper = choice->turn_ns[true] < choice->turn_ns[false];
    choice->streams = streaming_is_cheaper != (++choice->turns % FILL_TURNS_PER_TRIAL == 0);
}
