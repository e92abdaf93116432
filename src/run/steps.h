// A command's work as a list of steps. The command only builds the list, refusing what cannot be
// done. A dry run prints it, the time left is its sum, and steps_run runs it.
#pragma once

#include "model/plan.h"
#include "model/result.h"

// A type's own struct starts with a struct step, and its functions are passed that struct.
struct step_type {
    size_t size;
    // Fills the step's line of a dry run, all but its time. Without it, the time goes to the line
    // of the step's base.
    void (*describe)(const void *step, struct plan *plan);
    // -1 ends the list. It may add steps, which run last.
    int (*run)(void *step, struct error *error);
    // For a step that `run` has left `in_rounds`. `round` takes one more if it wants one, and says
    // whether it did. `finish` follows, however the list ends.
    bool (*round)(void *step, bool late);
    void (*finish)(void *step);
};

struct step {
    const struct step_type *type;
    struct step_list *list;
    void *base;     // the earlier step whose outcome this one goes on from, or NULL
    double seconds; // the longest that it takes; NAN if that is not known
    struct plan *plan;
    uint64_t began_ns;
    bool in_rounds;
};

struct step_state {
    void *state;
    void (*release)(void *state);
};

// Set the first three members, and leave the rest zero.
struct step_list {
    struct result *result;
    bool dry_run;
    bool nested; // in other work, which keeps its own estimate of the time left
    bool ended;  // by a step, after which nothing more can be measured
    struct step **items;
    size_t count;
    LIST(struct step_state) states;
};

// Appends a step, and returns the type's struct for the caller to fill.
void *steps_add(struct step_list *steps, const struct step_type *type, void *base, double seconds);

// Lets the steps so far take their rounds in turns, and finishes them. They are late from
// `late_seconds` after the first of them began.
void steps_add_rounds(struct step_list *steps, double late_seconds);

// The same at once, for a step that would spoil the rounds of those before it.
void steps_take_rounds(const struct step_list *steps, double late_seconds);

// Zeroed memory for what several steps share, such as an open target. `release` may be NULL.
void *steps_share(struct step_list *steps, size_t size, void (*release)(void *state));

// Refuses a sweep that has grown too long to run, where each step makes `each` measurements.
int steps_check_length(const struct step_list *steps, size_t each, struct error *error);

double steps_seconds(const struct step_list *steps);

// Runs the steps in turn until one fails or a signal comes. A dry run adds their plans instead.
int steps_run(struct step_list *steps, struct error *error);

void steps_free(struct step_list *steps);

// Runs the steps unless building them gave a `status` of -1, and frees them.
int steps_finish(struct step_list *steps, int status, struct error *error);
