// Matches a line against a pattern such as "{ops} requests completed in {seconds}, {bytes} read".
//
// A pattern matches from the start of the line. A space is any amount of space, ~ is any text,
// {NAME} is a quantity with its unit, and {} is a number that does not matter.
#pragma once

#include <stdbool.h>

enum slot {
    // Sizes: 4096, 41,882, 1.5 GiB or 25.17M.
    SLOT_BYTES,
    SLOT_OTHER_BYTES,
    SLOT_BLOCK,
    // A size for each second.
    SLOT_RATE,
    // Times: 310 us or 2m5.0s.
    SLOT_SECONDS,
    SLOT_MEAN,
    SLOT_P50,
    SLOT_P90,
    SLOT_P99,
    SLOT_MAX,
    // Numbers: 19 or 2.89 k.
    SLOT_OPS,
    SLOT_OPS_RATE,
    SLOT_PERCENT,
    SLOT_FACTOR,
    SLOT_CLIENTS,
    SLOT_THREADS,
    SLOT_NODES,
    SLOT_COUNT,
};

struct captures {
    double of[SLOT_COUNT]; // in bytes and seconds; NAN where nothing was captured
    char name[256];        // {name}: the shortest text that lets the rest match
    char printed[32];      // {rate} as it stood
};

struct captures captures_none(void);
// Fills what `into` lacks. False, with nothing changed, if it has any of those figures already.
bool captures_add(struct captures *into, const struct captures *more);

// A prefix with no "i" counts in `base`: 1000 or 1024.
bool pattern_match(const char *pattern, const char *line, double base, struct captures *captures);
