#include "jobs/check/sealed_block.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define RUN 7
#define OFFSET 8192

static _Alignas(uint64_t) char block[SEALED_BLOCK_BYTES];

static struct readback_trial damage_of_block(void)
{
    struct mount_trials trials;
    schema_init(&mount_trials_schema, &trials);
    assert_false(sealed_block_check(block, RUN, OFFSET, &trials.readback));
    return trials.readback;
}

static void a_flip_of_any_byte_is_a_flip(void **state)
{
    (void)state;
    sealed_block_write(block, RUN, OFFSET);
    assert_true(sealed_block_check(block, RUN, OFFSET, NULL));
    for (size_t at = 0; at < sizeof block; at++) {
        block[at] ^= 0x11;
        const struct damage flipped = damage_of_block().flipped;
        assert_true(flipped.bits == 2 && flipped.first_offset == OFFSET);
        block[at] ^= 0x11;
    }
}

static void an_earlier_block_and_zeros_are_stale(void **state)
{
    (void)state;
    sealed_block_write(block, RUN - 1, OFFSET);
    assert_true(damage_of_block().stale.blocks == 1);
    memset(block, 0, sizeof block);
    assert_true(damage_of_block().stale.blocks == 1);
}

static void a_misplaced_block_says_where_it_belongs(void **state)
{
    (void)state;
    sealed_block_write(block, RUN, 40960);
    assert_true(damage_of_block().misplaced.source_offset == 40960);
}

static void one_lost_sector_is_a_tear_and_rubbish_is_foreign(void **state)
{
    (void)state;
    sealed_block_write(block, RUN, OFFSET);
    memset(block + 1024, 0, 512);
    assert_true(damage_of_block().torn.blocks == 1);
    memset(block, 'x', sizeof block);
    assert_true(damage_of_block().foreign.blocks == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flip_of_any_byte_is_a_flip),
        cmocka_unit_test(an_earlier_block_and_zeros_are_stale),
        cmocka_unit_test(a_misplaced_block_says_where_it_belongs),
        cmocka_unit_test(one_lost_sector_is_a_tear_and_rubbish_is_foreign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
