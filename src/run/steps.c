#include "run/steps.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "kernels/payload.h"
#include "run/rounds.h"

#define MAX_SWEEP 10000 // hours of measuring, and a result that can still be opened

struct rounds_step {
    struct step step;
    double late_seconds;
};

void *steps_add(struct step_list *steps, const struct step_type *type, void *base, double seconds)
{
    struct step *step = alloc_zeroed(1, type->size);
    *step = (struct step){type, steps, base, seconds};
    LIST_PUSH(*steps, step);
    return step;
}

void *steps_share(struct step_list *steps, size_t size, void (*release)(void *state))
{
    void *state = alloc_zeroed(1, size);
    LIST_PUSH(steps->states, {state, release});
    return state;
}

int steps_check_length(const struct step_list *steps, size_t each, struct error *error)
{
    if (steps->count * MAX(each, 1) <= MAX_SWEEP)
        return 0;
    return REFUSE(
        error,
        "the lists make more than %d combinations to measure. Shorten them, or run them in parts.",
        MAX_SWEEP);
}

static double seconds_from(const struct step_list *steps, size_t first)
{
    double seconds = 0;
    for (size_t i = first; i < steps->count; i++)
        seconds += fmax(steps->items[i]->seconds, 0);
    return seconds;
}

double steps_seconds(const struct step_list *steps)
{
    return seconds_from(steps, 0);
}

static void describe(struct step *step)
{
    const struct step *base = step->base;
    if (step->type->describe) {
        step->plan = schema_append(&plan_schema, &step->list->result->plans);
        step->plan->seconds = step->seconds;
        step->type->describe(step, step->plan);
    } else if (base && base->plan) {
        step->plan = base->plan;
        step->plan->seconds += step->seconds;
    }
}

static void finish_rounds(const struct step_list *steps)
{
    FOR_EACH (step, *steps) {
        if (step->in_rounds)
            step->type->finish(step);
        step->in_rounds = false;
    }
}

// The order changes with each turn, so that no test always follows the same other.
void steps_take_rounds(const struct step_list *steps, double late_seconds)
{
    LIST(struct step *) turn = {0};
    FOR_EACH (step, *steps)
        if (step->in_rounds)
            LIST_PUSH(turn, step);
    const uint64_t late_ns = turn.count ? turn.items[0]->began_ns + ns_of(late_seconds) : 0;
    uint64_t random = random_seed();
    for (bool again = true; again;) {
        again = false;
        for (size_t left = turn.count; left > 0 && !steps->ended && !interrupt_signal(); left--) {
            struct step **drawn = &turn.items[random_below(&random, left)];
            struct step *step = *drawn;
            *drawn = turn.items[left - 1];
            turn.items[left - 1] = step;
            again |= step->type->round(step, clock_ns() > late_ns);
        }
    }
    free((void *)turn.items);
    finish_rounds(steps);
}

static int run_rounds(void *data, struct error *error)
{
    (void)error;
    const struct rounds_step *rounds = data;
    steps_take_rounds(rounds->step.list, rounds->late_seconds);
    rounds_pool_margins(rounds->step.list->result);
    return 0;
}

void steps_add_rounds(struct step_list *steps, double late_seconds)
{
    static const struct step_type type = {sizeof(struct rounds_step), .run = run_rounds};
    struct rounds_step *step = steps_add(steps, &type, NULL, 0);
    step->late_seconds = late_seconds;
}

int steps_run(struct step_list *steps, struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < steps->count && status == 0 && !steps->ended && !interrupt_signal();
         i++) {
        struct step *step = steps->items[i];
        if (steps->dry_run) {
            describe(step);
            continue;
        }
        if (!steps->nested)
            progress_expect(seconds_from(steps, i));
        step->began_ns = clock_ns();
        status = step->type->run(step, error) < 0 ? -1 : 0;
    }
    finish_rounds(steps);
    rounds_pool_margins(steps->result);
    return status;
}

void steps_free(struct step_list *steps)
{
    for (size_t i = steps->states.count; i-- > 0;) {
        const struct step_state *shared = &steps->states.items[i];
        if (shared->release)
            shared->release(shared->state);
        free(shared->state);
    }
    FOR_EACH (step, *steps)
        free(step);
    free((void *)steps->items);
    free(steps->states.items);
}

int steps_finish(struct step_list *steps, int status, struct error *error)
{
    if (status == 0)
        status = steps_run(steps, error);
    steps_free(steps);
    return status;
}
