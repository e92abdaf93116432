// Pairs the measurements of two sides by what was measured.
#pragma once

#include "diagnose/compare/compare.h"
#include "model/comparison.h"
#include "model/traits.h"

#define RESOURCE_KINDS (RESOURCE_SYSTEM + 1)

// The runs of one thing on each side. One side may have none.
struct match {
    struct selection runs[SIDES];
    char *label;
};

struct matches {
    struct match *items;
    size_t count;
    unsigned traits[RESOURCE_KINDS]; // those that were compared, for each resource
};

// Whether `compare` looks at this measurement: not a step of a search, and not a failed run.
bool match_takes(const struct measurement *measurement);

struct matches match_sides(const struct result_files sides[SIDES]);
void matches_free(struct matches *matches);

// For sides with no pair: a sentence on what differed, without its full stop, to free; or NULL.
char *matches_why_unpaired(const struct matches *matches);

// A new run if there is one, and otherwise an old one.
const struct measurement *match_example(const struct match *match);
bool match_is_paired(const struct match *match);

// What differed between the two sides besides their figures.
void list_differences(struct comparison *comparison, const struct result_files sides[SIDES],
                      const struct matches *matches);
