#include "jobs/disk/search.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// Each request in flight brings 100 a second, up to a ceiling.
struct model {
    double ceiling, max_in_flight, seconds;
    uint64_t dip_at, fails_at;
    bool capped;
};

static bool run(struct search *search, struct search_trial *trial)
{
    const struct model *model = search->context;
    const uint64_t depth = trial->point.depth * trial->point.workers;
    trial->rate = depth == model->dip_at ? 1 : fmin(100 * (double)depth, model->ceiling);
    return depth != model->fails_at;
}

static double seconds_for(const struct search *search, struct search_point point)
{
    const struct model *model = search->context;
    return model->max_in_flight > 0 && search_in_flight(point) > model->max_in_flight
               ? INFINITY
               : model->seconds;
}

static bool is_capped(const struct search *search, enum search_axis axis)
{
    return ((const struct model *)search->context)->capped && axis == AXIS_DEPTH;
}

static struct search climbed(struct model *model, unsigned patience)
{
    static const struct search_subject subject = {run, seconds_for, is_capped};
    const struct search_point first = {1, 1, 1};
    struct search search = search_start(&subject, model, 1000);
    search_try(&search, first);
    search_climb(&search, first, (struct search_climb){AXIS_DEPTH, 4, 1000, patience});
    return search;
}

static uint64_t deepest(struct model model, unsigned patience)
{
    struct search search = climbed(&model, patience);
    const uint64_t depth = search.trials.items[search.trials.count - 1].point.depth;
    search_free(&search);
    return depth;
}

static void a_climb_ends_on_the_plateau_or_at_its_limit(void **state)
{
    (void)state;
    assert_int_equal(deepest((struct model){1600}, 0), 64);
    assert_int_equal(deepest((struct model){1600}, 1), 256);
    assert_int_equal(deepest((struct model){1e9}, 0), 1000);
    assert_int_equal(deepest((struct model){1e9, .capped = true}, 0), 1);
}

static void patience_outlasts_one_bad_trial(void **state)
{
    (void)state;
    assert_int_equal(deepest((struct model){1600, .dip_at = 4}, 0), 4);
    assert_int_equal(deepest((struct model){1600, .dip_at = 4}, 1), 256);
}

static void no_trial_is_too_large_too_late_or_after_a_failure(void **state)
{
    (void)state;
    assert_int_equal(deepest((struct model){1e9, .max_in_flight = 40}, 0), 32);
    assert_int_equal(deepest((struct model){1e9, .seconds = 2000}, 0), 1);
    assert_int_equal(deepest((struct model){1e9, .fails_at = 16}, 1), 4);
}

static void a_worker_is_added_at_half_the_depth_if_need_be(void **state)
{
    (void)state;
    struct search search = climbed(&(struct model){1e9, .max_in_flight = 16}, 0);
    const struct search_climb wider = {AXIS_WORKERS, 2, 8, .trades_depth = true};
    assert_float_equal(search_climb(&search, search_best(&search)->point, wider), 1, 1e-6);
    assert_non_null(search_trial_at(&search, (struct search_point){1, 8, 2}));
    search_free(&search);
}

static void the_knee_is_sought_between_two_strides(void **state)
{
    (void)state;
    const double ceilings[] = {100, 800, 1000};
    const uint64_t knees[] = {1, 8, 16};
    for (size_t i = 0; i < COUNT_OF(knees); i++) {
        struct search search = climbed(&(struct model){ceilings[i]}, 0);
        const struct search_trial *knee = search_knee(&search, 1, ceilings[i]);
        assert_int_equal(knee->point.depth, knees[i]);
        assert_float_equal(search_gain_above(&search, knee), 1, 1e-6);
        assert_float_equal(search_gain_above(&search, search.trials.items), ceilings[i] / 100,
                           1e-6);
        search_free(&search);
    }
}

static void among_loads_that_noise_cannot_tell_apart_the_usual_one_is_taken(void **state)
{
    (void)state;
    const struct search_point usual = {1, 64, 1};
    struct model model = {1600, .dip_at = 64};
    struct search search = climbed(&model, 1);
    assert_int_equal(search_usual(&search, usual, 0.1).depth, 16);
    model.dip_at = 0;
    for (int i = 0; i < 4; i++)
        assert_true(search_retry(&search, 3) > 0.1);
    assert_int_equal(search_usual(&search, usual, 0.1).depth, 64);
    search_free(&search);
}

struct queued {
    double rate, at_the_disk;
};

// The workers kept, where the better trial had two and the disk has a queue of 256.
static uint64_t workers_kept(struct queued one, struct queued two)
{
    struct disk_detail details[] = {{.bottom_depth = one.at_the_disk},
                                    {.bottom_depth = two.at_the_disk}};
    struct measurement measurements[] = {{.disk = &details[0]}, {.disk = &details[1]}};
    struct search_trial trials[] = {{{4096, 256, 1}, one.rate, {&measurements[0]}},
                                    {{4096, 256, 2}, two.rate, {&measurements[1]}}};
    const struct search search = {.trials = {trials, COUNT_OF(trials)}};
    return disk_search_within_queue(&search, trials[1].point, 256).workers;
}

static void load_that_waits_in_front_of_a_full_queue_is_not_chosen(void **state)
{
    (void)state;
    assert_int_equal(workers_kept((struct queued){100, 220}, (struct queued){115, 230}), 1);
    // A queue for each CPU; a worker too busy to fill one; no counters; a gain beyond luck.
    assert_int_equal(workers_kept((struct queued){100, 220}, (struct queued){115, 440}), 2);
    assert_int_equal(workers_kept((struct queued){100, 20}, (struct queued){115, 23}), 2);
    assert_int_equal(workers_kept((struct queued){100, NAN}, (struct queued){115, NAN}), 2);
    assert_int_equal(workers_kept((struct queued){100, 220}, (struct queued){150, 230}), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_climb_ends_on_the_plateau_or_at_its_limit),
        cmocka_unit_test(patience_outlasts_one_bad_trial),
        cmocka_unit_test(no_trial_is_too_large_too_late_or_after_a_failure),
        cmocka_unit_test(a_worker_is_added_at_half_the_depth_if_need_be),
        cmocka_unit_test(among_loads_that_noise_cannot_tell_apart_the_usual_one_is_taken),
        cmocka_unit_test(the_knee_is_sought_between_two_strides),
        cmocka_unit_test(load_that_waits_in_front_of_a_full_queue_is_not_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
