#include "base/clock.h"
#include "run/cadence.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// 40 ms of work in every 100, as under a throttle.
static void edges_fall_only_between_bursts(void **state)
{
    (void)state;
    struct cadence cadence;
    cadence_start(&cadence, 0);
    uint64_t done = 0;
    int edges = 0;
    for (uint64_t ms = 1; ms < 1000; ms++) {
        const bool preempted = ms % 100 >= 10 && ms % 100 < 22;
        done += ms % 100 < 40 && !preempted;
        cadence_observe(&cadence, ms * NS_PER_MS, done);
        if (ms > 200 && cadence_at_edge(&cadence, ms * NS_PER_MS)) {
            assert_true(ms % 100 >= 40);
            edges += ms % 100 == 99;
        }
    }
    assert_int_equal(edges, 8);
}

static void a_smooth_flow_can_be_cut_anywhere_but_not_before_it_starts(void **state)
{
    (void)state;
    struct cadence cadence;
    cadence_start(&cadence, 0);
    for (uint64_t ms = 1; ms < 1000; ms++) {
        cadence_observe(&cadence, ms * NS_PER_MS, ms > 300 ? ms : 0);
        if (ms <= 300 || ms > 450)
            assert_int_equal(cadence_at_edge(&cadence, ms * NS_PER_MS), ms > 450);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edges_fall_only_between_bursts),
        cmocka_unit_test(a_smooth_flow_can_be_cut_anywhere_but_not_before_it_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
