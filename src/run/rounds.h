// One figure from several short windows. Spread over a run, they show how much the next run may
// differ, which one window cannot. Back to back, they show a step.
#pragma once

#include "model/result.h"

#define MIN_ROUNDS 5

// All zeros is empty.
struct rounds {
    struct measurement **items; // owned
    size_t count;
    size_t level; // the first since the rate stepped down; 0 if it has not
    size_t first; // that counts towards the figure: `level` or later
};

void rounds_free(struct rounds *rounds);

// Moves `level` and `first` on, if the rate has fallen by this factor and stayed down for the last
// `lasting` rounds.
void rounds_find_step(struct rounds *rounds, double fall, size_t lasting);

// What the rounds from..to moved, with the short breaks between those that came back to back.
struct round_stretch {
    double seconds, bytes;
};
struct round_stretch rounds_stretch(const struct rounds *rounds, size_t from, size_t to);

// The standard deviation of those that count, as a share of their mean; NAN under two.
double rounds_spread(const struct rounds *rounds);

// Whether there are too few, or there is time for more and they disagree.
bool rounds_want_more(const struct rounds *rounds, bool late);

// Replaces the figures that window_run fills. The series shows every round.
void rounds_merge(const struct rounds *rounds, struct measurement *figure);

// Sets the bars of figures in rounds again, from what all those on the same target say of its
// noise.
void rounds_pool_margins(const struct result *result);
