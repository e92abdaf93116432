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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_came_before_a_step_is_told_but_not_counted),
        cmocka_unit_test(a_machine_that_grew_busy_is_no_step),
        cmocka_unit_test(only_rounds_that_disagree_ask_for_more_and_not_when_late),
        cmocka_unit_test(what_is_touched_again_becomes_the_newest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
