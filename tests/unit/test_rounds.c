#include "base/text.h"
#include "run/recency.h"
#include "run/rounds.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// Rounds of a second each, `apart` seconds from start to start.
static void add(struct rounds *rounds, int count, double rate, double apart, double wait_share)
{
    for (int i = 0; i < count; i++) {
        struct measurement *round = schema_new(&measurement_schema);
        round->started_at =
            rounds->count ? rounds->items[rounds->count - 1]->started_at + apart : 0;
        round->seconds = 1;
        round->bytes = round->ops = rate;
        round->latency_ns.p99 = 1e9 / rate;
        round->cpu.wait_share = wait_share;
        LIST_PUSH(*rounds, round);
    }
}

static void what_came_before_a_step_is_told_but_not_counted(void **state)
{
    (void)state;
    struct rounds rounds = {0};
    struct measurement *figure = schema_new(&measurement_schema);
    add(&rounds, 10, 400, 1.1, 0);
    add(&rounds, 2, 100, 1.1, 0);
    rounds_find_step(&rounds, 1.5, 3);
    assert_int_equal(rounds.level, 0);
    add(&rounds, 1, 100, 1.1, 0);
    rounds_find_step(&rounds, 1.5, 3);
    assert_true(rounds_want_more(&rounds, true));
    rounds_merge(&rounds, figure);
    assert_float_equal(figure->bytes_per_second, 100, 1e-6);
    assert_float_equal(figure->step_down.before_bytes_per_second, 400, 1e-6);
    assert_float_equal(figure->step_down.at_seconds, 11, 1e-6);
    assert_int_equal(figure->rounds.count, 3);
    assert_int_equal(figure->rounds_p99_ns.count, 3);
    assert_float_equal(figure->rounds_p99_ns.items[0], 1e7, 1);
    schema_free(&measurement_schema, figure);
    rounds_free(&rounds);
}

static void a_machine_that_grew_busy_is_no_step(void **state)
{
    (void)state;
    struct rounds rounds = {0};
    add(&rounds, 10, 400, 1, 0.1);
    add(&rounds, 10, 100, 1, 0.7);
    rounds_find_step(&rounds, 1.5, 3);
    assert_int_equal(rounds.level, 0);
    rounds_free(&rounds);
}

static void only_rounds_that_disagree_ask_for_more_and_not_when_late(void **state)
{
    (void)state;
    struct rounds rounds = {0};
    add(&rounds, MIN_ROUNDS, 100, 5, 0);
    assert_false(rounds_want_more(&rounds, false));
    add(&rounds, 1, 120, 5, 0);
    assert_true(rounds_want_more(&rounds, false));
    assert_false(rounds_want_more(&rounds, true));
    assert_float_equal(rounds_stretch(&rounds, 0, rounds.count).seconds, 6, 1e-6);
    rounds_free(&rounds);
}

static void what_is_touched_again_becomes_the_newest(void **state)
{
    (void)state;
    struct extents recency = {0};
    recency_touch(&recency, (struct extent){0, 100});
    recency_touch(&recency, (struct extent){10, 30});
    recency_forget(&recency, (struct extent){90, 200});
    const struct extents slice = recency_slice(&recency, 5, 75);
    const struct extent expected[] = {{5, 10}, {30, 90}, {10, 15}};
    assert_int_equal(slice.count, COUNT_OF(expected));
    assert_memory_equal(slice.items, expected, sizeof expected);
    free(slice.items);
    free(recency.items);
}

static struct measurement *add_figure(struct result *result, const char *target, double swing)
{
    struct rounds rounds = {0};
    add(&rounds, 2, 100 - swing, 1, 0);
    add(&rounds, 1, 100, 1, 0);
    add(&rounds, 2, 100 + swing, 1, 0);
    struct measurement *figure = schema_append(&measurement_schema, &result->measurements);
    figure->target = text_copy(target);
    rounds_merge(&rounds, figure);
    rounds_free(&rounds);
    return figure;
}

static void a_bar_borrows_from_the_figures_that_share_its_noise(void **state)
{
    (void)state;
    struct result *result = schema_new(&result_schema);
    add_figure(result, "/a", 10);
    const struct measurement *figures[] = {
        add_figure(result, "/a", 4),   add_figure(result, "/a", 10), add_figure(result, "/a", 20),
        add_figure(result, "/a", 0.1), add_figure(result, "/a", 50), add_figure(result, "/b", 4)};
    // Student's t is 2.306 for 8 degrees of freedom, and 2.776 for a figure's own 4.
    const double margins[] = {0.1014, 0.1331, 0.2105, 0.0016, 0.8015, 0.0641};
    rounds_pool_margins(result);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        assert_float_equal(figures[i]->margin, margins[i], 2e-4);
    schema_free(&result_schema, result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_came_before_a_step_is_told_but_not_counted),
        cmocka_unit_test(a_machine_that_grew_busy_is_no_step),
        cmocka_unit_test(only_rounds_that_disagree_ask_for_more_and_not_when_late),
        cmocka_unit_test(what_is_touched_again_becomes_the_newest),
        cmocka_unit_test(a_bar_borrows_from_the_figures_that_share_its_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
