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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(data_for_a_device_never_repeats)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
