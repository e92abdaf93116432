#include "kernels/extents.h"
#include "kernels/payload.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SIZE 2000

static void check_against_bitmap(const struct extents *extents, const bool *bitmap, bool wanted)
{
    bool seen[SIZE] = {0};
    for (size_t i = 0; i < extents->count; i++) {
        assert_true(i == 0 || extents->items[i].start > extents->items[i - 1].end);
        memset(seen + extents->items[i].start, true,
               extents->items[i].end - extents->items[i].start);
    }
    for (size_t at = 0; at < SIZE; at++)
        assert_int_equal(seen[at], bitmap[at] == wanted);
}

static void check_layout(const struct extents *extents, const bool *bitmap, uint64_t block)
{
    const struct layout layout = layout_of(extents, block);
    uint64_t number = 0;
    for (uint64_t offset = 0; offset + block <= SIZE; offset += block)
        if (!memchr(bitmap + offset, false, block))
            assert_int_equal(layout_offset(&layout, number++), offset);
    assert_int_equal(layout.blocks, number);

    struct extents marked = {0};
    layout_mark(&layout, number / 3, number / 2, &marked);
    assert_int_equal(extents_bytes(&marked), number / 2 * block);
    if (marked.count)
        assert_int_equal(marked.items[0].start, layout_offset(&layout, number / 3));
    free(marked.items);
    free(layout.pieces.items);
}

static void extents_and_layouts_agree_with_a_bitmap(void **state)
{
    (void)state;
    uint64_t random = 11;
    for (int round = 0; round < 200; round++) {
        bool bitmap[SIZE] = {0};
        struct extents extents = {0};
        for (int i = 0; i < round % 60; i++) {
            const uint64_t start = random_below(&random, SIZE - 100);
            const uint64_t length = random_below(&random, 100);
            extents_add(&extents, start, start + length);
            memset(bitmap + start, true, length);
        }
        const struct extents gaps = extents_gaps(&extents, SIZE);
        check_against_bitmap(&extents, bitmap, true);
        check_against_bitmap(&gaps, bitmap, false);
        check_layout(&extents, bitmap, 1 + random_below(&random, 40));
        free(gaps.items);
        free(extents.items);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(extents_and_layouts_agree_with_a_bitmap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
