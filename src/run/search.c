#include "run/search.h"

#include "base/clock.h"

struct search search_start(const struct search_subject *subject, void *context, double seconds)
{
    return (struct search){subject, context, clock_ns() + ns_of(seconds)};
}

void search_free(struct search *search)
{
    free(search->trials.items);
}

double search_in_flight(struct search_point point)
{
    return (double)(point.block_bytes * point.depth * point.workers);
}

static double seconds_for(const struct search *search, struct search_point point)
{
    return search->subject->seconds_for ? search->subject->seconds_for(search, point) : 0;
}

static bool is_allowed(const struct search *search, struct search_point point)
{
    return isfinite(seconds_for(search, point));
}

bool search_has_time(const struct search *search, struct search_point point)
{
    const double seconds = fmax(search->last_seconds, seconds_for(search, point));
    return !search->ended && seconds_of(clock_ns()) + seconds <= seconds_of(search->deadline_ns);
}

const struct search_trial *search_try(struct search *search, struct search_point point)
{
    const uint64_t began_ns = clock_ns();
    struct search_trial trial = {point, NAN};
    search->ended = search->ended || !search->subject->run(search, &trial);
    search->last_seconds = seconds_since(began_ns);
    if (search->ended)
        return NULL;
    LIST_PUSH(search->trials, trial);
    return &search->trials.items[search->trials.count - 1];
}

double search_retry(struct search *search, size_t index)
{
    const struct search_point point = search->trials.items[index].point;
    if (!search_has_time(search, point) || !search_try(search, point))
        return NAN;
    const double again = search->trials.items[--search->trials.count].rate;
    double *rate = &search->trials.items[index].rate;
    const double difference = fabs(again - *rate) / fmax(again, *rate);
    *rate = (*rate + again) / 2;
    return difference;
}

static double distance(struct search_point a, struct search_point b)
{
    return fabs(log2((double)a.block_bytes / (double)b.block_bytes)) +
           fabs(log2((double)a.depth / (double)b.depth));
}

struct search_point search_usual(const struct search *search, struct search_point usual,
                                 double noise)
{
    const struct search_trial *best = search_best(search);
    struct search_point chosen = best->point;
    FOR_EACH (trial, search->trials)
        if (trial.rate >= best->rate * (1 - noise) &&
            (trial.point.workers == chosen.workers
                 ? distance(trial.point, usual) < distance(chosen, usual)
                 : trial.point.workers < chosen.workers))
            chosen = trial.point;
    return chosen;
}

static uint64_t *along(struct search_point *point, enum search_axis axis)
{
    if (axis == AXIS_BLOCK)
        return &point->block_bytes;
    return axis == AXIS_DEPTH ? &point->depth : &point->workers;
}

// A whole stride, or else the longest part of one that is allowed.
static struct search_point next_point(const struct search *search, struct search_point point,
                                      const struct search_climb *climb)
{
    uint64_t *value = along(&point, climb->axis);
    const uint64_t from = *value;
    *value = MIN(from * climb->stride, climb->most);
    while (*value > 2 * from && !is_allowed(search, point))
        *value /= 2;
    if (climb->trades_depth && point.depth > 1 && !is_allowed(search, point))
        point.depth /= 2;
    return point;
}

double search_climb(struct search *search, struct search_point from, struct search_climb climb)
{
    const struct search_subject *subject = search->subject;
    double gain = NAN;
    for (unsigned flat = 0; flat <= climb.patience && *along(&from, climb.axis) < climb.most;) {
        if (search->ended || (subject->is_capped && subject->is_capped(search, climb.axis)))
            break;
        const double best = search_best(search)->rate;
        from = next_point(search, from, &climb);
        const struct search_trial *trial =
            search_has_time(search, from) ? search_try(search, from) : NULL;
        if (!trial)
            break;
        gain = trial->rate / best;
        flat = gain >= SEARCH_GROWTH ? 0 : flat + 1;
    }
    return gain;
}

const struct search_trial *search_best(const struct search *search)
{
    const struct search_trial *best = NULL;
    FOR_EACH (trial, search->trials)
        if (!best || trial.rate > best->rate)
            best = trial_at;
    return best;
}

const struct search_trial *search_trial_at(const struct search *search, struct search_point point)
{
    FOR_EACH (trial, search->trials)
        if (trial.point.block_bytes == point.block_bytes && trial.point.depth == point.depth &&
            trial.point.workers == point.workers)
            return trial_at;
    return NULL;
}

const struct search_trial *search_lightest(const struct search *search, uint64_t block_bytes,
                                           double rate)
{
    const struct search_trial *lightest = NULL;
    FOR_EACH (trial, search->trials)
        if (trial.point.block_bytes == block_bytes && trial.rate >= rate &&
            (!lightest || search_in_flight(trial.point) < search_in_flight(lightest->point)))
            lightest = trial_at;
    return lightest;
}

// Whether the point lies above every trial that is lighter than the knee, and there is one.
static bool lies_between(const struct search *search, struct search_point point,
                         struct search_point knee)
{
    double below = 0;
    FOR_EACH (trial, search->trials)
        if (trial.point.block_bytes == knee.block_bytes &&
            search_in_flight(trial.point) < search_in_flight(knee))
            below = fmax(below, search_in_flight(trial.point));
    return below > 0 && below < search_in_flight(point);
}

const struct search_trial *search_knee(struct search *search, uint64_t block_bytes, double ceiling)
{
    const struct search_trial *knee = search_lightest(search, block_bytes, ceiling * KNEE_SHARE);
    if (!knee)
        return NULL;
    struct search_point half = knee->point;
    half.depth /= 2;
    if (lies_between(search, half, knee->point) && search_has_time(search, half))
        search_try(search, half);
    return search_lightest(search, block_bytes, ceiling * KNEE_SHARE);
}

double search_gain_above(const struct search *search, const struct search_trial *trial)
{
    double best = NAN;
    FOR_EACH (other, search->trials)
        if (other.point.block_bytes == trial->point.block_bytes &&
            search_in_flight(other.point) > search_in_flight(trial->point))
            best = fmax(best, other.rate);
    return best / trial->rate;
}
