// Following wake-ups through made-up spans, and the tracer's pauses.
#include "observe/trace/chains.h"
#include "observe/trace/pacing.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include <cmocka.h>

#define THREADS 8
#define OPEN 0

// By the thread at the end of a chain, summed over the instants.
struct tally {
    uint64_t ends[THREADS], waiters[THREADS];
};

static const struct wait_key commit = {
    {.kind = TARGET_FILE}, .call = SYS_fsync, .waker = WAKER_KERNEL};
static const struct wait_key nap = {.call = SYS_clock_nanosleep, .waker = WAKER_TIMER};
static const struct wait_key request = {
    {.kind = TARGET_CLIENT}, .call = SYS_recvfrom, .waker = WAKER_NETWORK};
static const struct wait_key futex = {
    {.id = 1, .kind = TARGET_LOCK}, .call = SYS_futex, .waker = WAKER_THREAD};

// It holds the instants after `from`, up to and with `until`.
static struct span_record blocked(uint32_t tid, uint64_t from, uint64_t until, struct wait_key wait,
                                  uint32_t waker_tid, uint8_t flags)
{
    wait.tid = tid;
    wait.flags = flags;
    return (struct span_record){(from << INSTANT_SHIFT) + 1,
                                until ? (until << INSTANT_SHIFT) + 1 : 0, wait,
                                .waker_tid = waker_tid, .state = TRACED_BLOCKED};
}

static void add(void *context, uint64_t instant, uint64_t instants, const struct chain *chains,
                size_t count)
{
    (void)instant;
    struct tally *tally = context;
    for (size_t i = 0; i < count; i++) {
        tally->ends[chains[i].end->wait.tid] += instants;
        tally->waiters[chains[i].end->wait.tid] += instants * chains[i].waiters;
    }
}

#define FOLLOW(...)                                                                                \
    follow((struct span_list){(struct span_record[]){__VA_ARGS__},                                 \
                              COUNT_OF(((struct span_record[]){__VA_ARGS__}))})

static struct tally follow(struct span_list spans)
{
    struct tally tally = {0};
    chains_follow(&spans, 1, 101, add, &tally);
    return tally;
}

static void a_queue_leads_to_whoever_holds_the_lock_then(void **state)
{
    (void)state;
    const struct tally tally =
        FOLLOW(blocked(3, 0, 20, futex, 2, 0), blocked(2, 10, 20, commit, 0, 0),
               blocked(1, 0, 10, commit, 0, 0), blocked(2, 0, 10, futex, 1, 0));
    assert_int_equal(tally.ends[1], 10);
    assert_int_equal(tally.waiters[1], 20);
    assert_int_equal(tally.ends[2], 10);
    assert_int_equal(tally.waiters[2], 10);
    assert_int_equal(tally.ends[3], 0);
}

static void a_wait_for_the_disk_does_not_lead_to_the_thread_that_was_interrupted(void **state)
{
    (void)state;
    struct wait_key interrupting = commit;
    interrupting.waker = WAKER_THREAD;
    const struct tally tally =
        FOLLOW(blocked(1, 0, 10, interrupting, 2, 0), blocked(2, 0, 10, nap, 0, 0));
    assert_int_equal(tally.ends[1], 10);
    assert_int_equal(tally.waiters[2], 0);
}

static void only_a_thread_that_owes_an_answer_is_held_up_by_a_client(void **state)
{
    (void)state;
    const struct tally tally =
        FOLLOW(blocked(1, 0, 10, request, 0, 0), blocked(2, 0, 10, futex, 1, 0),
               blocked(3, 0, 10, futex, 1, WAIT_HAS_REQUEST));
    assert_int_equal(tally.waiters[1], 10);
}

static void a_sleeper_holds_up_those_with_whom_it_takes_turns(void **state)
{
    (void)state;
    const struct tally producer =
        FOLLOW(blocked(1, 0, 10, nap, 0, 0), blocked(2, 0, 10, futex, 1, 0));
    assert_int_equal(producer.waiters[1], 0);
    const struct tally turns =
        FOLLOW(blocked(1, 0, 10, nap, 0, 0), blocked(2, 0, 10, futex, 1, 0),
               blocked(2, 10, 20, nap, 0, 0), blocked(1, 10, 20, futex, 2, 0));
    assert_int_equal(turns.waiters[1], 10);
    assert_int_equal(turns.waiters[2], 10);
}

static void a_holder_that_never_lets_go_holds_up_those_who_try_again(void **state)
{
    (void)state;
    const struct tally tally =
        FOLLOW(blocked(1, 0, 10, nap, 0, 0), blocked(2, 0, 10, futex, 1, WAIT_IS_REPEATED),
               blocked(3, 0, 10, futex, 1, WAIT_IS_REPEATED));
    assert_true(tally.waiters[1] >= 10);
}

static void an_open_span_counts_unless_it_has_ended_since_or_is_dormant(void **state)
{
    (void)state;
    struct wait_key unwoken = futex;
    unwoken.waker = WAKER_NONE;
    const struct tally tally =
        FOLLOW(blocked(1, 0, OPEN, commit, 0, 0), blocked(1, 0, 10, commit, 0, 0),
               blocked(2, 50, OPEN, commit, 0, 0), blocked(3, 0, OPEN, unwoken, 0, 0));
    assert_int_equal(tally.ends[1], 10);
    assert_int_equal(tally.ends[2], 50);
    assert_int_equal(tally.ends[3], 0);
}

static void a_cycle_or_a_missing_waker_ends_nowhere(void **state)
{
    (void)state;
    const struct tally tally =
        FOLLOW(blocked(1, 0, 10, futex, 2, 0), blocked(2, 0, 10, futex, 1, 0),
               blocked(3, 0, 10, futex, 7, 0));
    assert_int_equal(tally.ends[1] + tally.ends[2] + tally.ends[3], 0);
}

// The share of a minute for which it pauses, if tracing costs this share of each of `cpus`.
static double paused_share(double cost_share, double cpus)
{
    struct pacing pacing = {0};
    const double step = 0.125, cost = step * cost_share * cpus;
    double traced = 0, paused = 0;
    while (traced + paused < 60) {
        const double pause =
            pacing_spend(&pacing, &(struct trace_spending){step, cost, step * cpus, cost, 8});
        pacing_rest(&pacing, pause);
        traced += step;
        paused += pause;
    }
    return paused / (traced + paused);
}

static void it_pauses_as_much_as_keeps_the_cost_at_a_hundredth(void **state)
{
    (void)state;
    assert_true(paused_share(0.009, 1) == 0);
    assert_true(paused_share(0.009, 6) == 0);
    assert_float_equal(paused_share(0.02, 1), 0.5, 0.03);
    assert_float_equal(paused_share(0.05, 4), 0.8, 0.03);
    assert_true(paused_share(0.5, 1) < 0.9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_leads_to_whoever_holds_the_lock_then),
        cmocka_unit_test(a_wait_for_the_disk_does_not_lead_to_the_thread_that_was_interrupted),
        cmocka_unit_test(only_a_thread_that_owes_an_answer_is_held_up_by_a_client),
        cmocka_unit_test(a_sleeper_holds_up_those_with_whom_it_takes_turns),
        cmocka_unit_test(a_holder_that_never_lets_go_holds_up_those_who_try_again),
        cmocka_unit_test(an_open_span_counts_unless_it_has_ended_since_or_is_dormant),
        cmocka_unit_test(a_cycle_or_a_missing_waker_ends_nowhere),
        cmocka_unit_test(it_pauses_as_much_as_keeps_the_cost_at_a_hundredth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
