#include "kernels/fill_choice.h"
#include "kernels/payload.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define WORDS 4096

static int by_value(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// The last part starts and ends off the alignment that a streaming store needs.
static void data_for_a_device_never_repeats(void **state)
{
    (void)state;
    _Alignas(4096) uint64_t words[WORDS] = {0};
    struct payload payload;
    payload_seed(&payload, 1);
    const size_t starts[] = {0, 1024, 2048, 2049, WORDS - 1};
    for (size_t i = 0; i < 4; i++)
        payload_fill_for_device(&payload, words + starts[i],
                                (starts[i + 1] - starts[i]) * sizeof *words);
    assert_int_equal(words[WORDS - 1], 0);
    qsort(words, WORDS, sizeof *words, by_value);
    for (size_t i = 1; i < WORDS; i++)
        assert_int_not_equal(words[i - 1], words[i]);
}

// The share of 1,000 fills that passed the caches. Each buffer's first after a change of way is
// slow.
static double streamed_share(struct fill_choice *choice, uint64_t cached_ns, uint64_t streamed_ns)
{
    unsigned streamed = 0;
    unsigned since_change = 0;
    for (unsigned i = 0; i < 1000; i++) {
        const bool streams = choice->streams;
        const uint64_t cold_ns = since_change++ < choice->buffers ? 500 : 0;
        fill_choice_count(choice, (streams ? streamed_ns : cached_ns) + cold_ns);
        streamed += streams;
        since_change = streams == choice->streams ? since_change : 0;
    }
    return streamed / 1000.0;
}

static void the_cheaper_way_to_fill_is_followed_as_it_changes(void **state)
{
    (void)state;
    struct fill_choice choice = {.buffers = 4};
    assert_true(streamed_share(&choice, 30, 45) < 0.15);
    assert_true(streamed_share(&choice, 140, 45) > 0.85);
    assert_true(streamed_share(&choice, 30, 45) < 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_for_a_device_never_repeats),
        cmocka_unit_test(the_cheaper_way_to_fill_is_followed_as_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
