// The layout of what a cloud's devices report, from bytes made here.
#include "observe/provider_limits.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const uint8_t ebs[] = {0x10, 0xb5, 0x23, 0x3c};
static const uint8_t instance_store[] = {0x7e, 0x0d, 0x2c, 0xec};

// Two seconds, in microseconds, at this offset.
static struct provider_excess excess_at(const uint8_t magic[4], size_t offset)
{
    uint8_t page[PROVIDER_LOG_BYTES] = {0};
    struct provider_counters before = {0};
    struct provider_counters now = {0};
    memcpy(page, magic, 4);
    provider_take_log(&before, page);
    memcpy(page + offset, (const uint8_t[]){0x80, 0x84, 0x1e}, 3);
    provider_take_log(&now, page);
    return provider_excess_since(&now, &before);
}

static void each_limit_of_a_volume_has_its_place(void **state)
{
    (void)state;
    static const char *const words[] = {"volume's IOPS", "volume's throughput", "instance's IOPS",
                                        "instance's storage"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const struct provider_excess excess = excess_at(ebs, 56 + 8 * i);
        assert_non_null(strstr(excess.limit, words[i]));
        assert_float_equal(excess.seconds, 2, 1e-6);
    }
    assert_null(excess_at(ebs, 48).limit);
    assert_null(excess_at(ebs, 88).limit);
}

static void an_instance_store_has_no_volume_and_other_pages_mean_nothing(void **state)
{
    (void)state;
    assert_null(excess_at(instance_store, 56).limit);
    assert_non_null(excess_at(instance_store, 72).limit);
    assert_null(excess_at((const uint8_t[]){1, 2, 3, 4}, 72).limit);
}

static void a_counter_that_was_reset_or_first_read_shows_no_excess(void **state)
{
    (void)state;
    struct provider_counters low = {0};
    struct provider_counters high = {0};
    const struct provider_counters unread = {0};
    provider_take_statistic(&low, "bw_out_allowance_exceeded", 5);
    provider_take_statistic(&high, "bw_out_allowance_exceeded", 905);
    provider_take_statistic(&high, "tx_timeout", 1e6);
    assert_float_equal(provider_excess_since(&high, &low).packets, 900, 1e-6);
    assert_null(provider_excess_since(&low, &high).limit);
    assert_null(provider_excess_since(&high, &unread).limit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_of_a_volume_has_its_place),
        cmocka_unit_test(an_instance_store_has_no_volume_and_other_pages_mean_nothing),
        cmocka_unit_test(a_counter_that_was_reset_or_first_read_shows_no_excess),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
