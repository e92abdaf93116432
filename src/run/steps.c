#include "run/steps.h"

#include "base/interrupt.h"
#include "base/progress.h"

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

int steps_run(struct step_list *steps, struct error *error)
{
    for (size_t i = 0; i < steps->count && !steps->ended && !interrupt_signal(); i++) {
        struct step *step = steps->items[i];
        if (steps->dry_run) {
            describe(step);
            continue;
        }
        if (!steps->nested)
            progress_expect(seconds_from(steps, i));
        if (step->type->run(step, error) < 0)
            return -1;
    }
    return 0;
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
