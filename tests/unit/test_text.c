#include "base/text.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

// Frees the text.
static void assert_text(char *text, const char *wanted)
{
    assert_string_equal(text, wanted);
    free(text);
}

static void a_text_can_be_rebuilt_from_itself(void **state)
{
    (void)state;
    char *text = NULL;
    text_append(&text, "%d", 1);
    text_append(&text, "-%s", text);
    text_set(&text, "[%s]", text);
    assert_text(text, "[1-1]");
    assert_text(text_copy_part("abc", 2), "ab");
    assert_null(text_copy(NULL));
}

static void null_equals_only_null(void **state)
{
    (void)state;
    assert_true(text_equal(NULL, NULL));
    assert_false(text_equal("", NULL));
    assert_true(text_starts("abc", ""));
    assert_false(text_starts("ab", "abc"));
}

static void splitting_drops_empty_pieces(void **state)
{
    (void)state;
    struct text_list pieces = {0};
    assert_text(text_join(&pieces, "+"), "");
    text_split(",a,, b,", ", ", &pieces);
    assert_text(text_join(&pieces, " + "), "a + b");
    text_list_free(&pieces);
}

static void bytes_that_are_not_utf8_are_spelt_out(void **state)
{
    (void)state;
    assert_text(text_as_utf8("é€😀\n"), "é€😀\n");
    assert_text(text_as_utf8("caf\xe9"), "caf\\xe9");
    assert_text(text_as_utf8("\xc0\xaf"), "\\xc0\\xaf");                   // overlong
    assert_text(text_as_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");          // a surrogate
    assert_text(text_as_utf8("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80"); // beyond Unicode
    assert_text(text_as_utf8("\xe2\x82"), "\\xe2\\x82");                   // cut short
}

static void a_terminal_is_given_nothing_to_obey(void **state)
{
    (void)state;
    assert_text(text_as_printable("\033[2J\t\x7f"), "\\x1b[2J\\x09\\x7f");
    assert_text(text_as_printable("\xc2\x9b"), "\\xc2\\x9b");
    uint64_t seed = random_seed();
    for (int trial = 0; trial < 5000; trial++) {
        char bytes[12] = {0};
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)random_next(&seed);
        char *printable = text_as_printable(bytes);
        for (const char *at = printable; *at; at++)
            assert_true((unsigned char)*at >= ' ');
        assert_text(text_as_utf8(printable), printable);
        assert_text(text_as_printable(printable), printable);
        free(printable);
    }
}

static void shell_words_are_quoted_only_when_they_must_be(void **state)
{
    (void)state;
    assert_text(text_as_shell_word("/mnt/a-b.c"), "/mnt/a-b.c");
    assert_text(text_as_shell_word(""), "''");
    assert_text(text_as_shell_word("$HOME *"), "'$HOME *'");
    assert_text(text_as_shell_word("it's"), "'it'\\''s'");
}

static void slips_find_their_word(void **state)
{
    (void)state;
    static const char *const words[] = {"depth", "block", "buffered"};
    assert_string_equal(text_nearest("dpeth", words, 3), "depth");
    assert_string_equal(text_nearest("iodepth", words, 3), "depth");
    assert_string_equal(text_nearest("buf", words, 3), "buffered");
    assert_null(text_nearest("streams", words, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_can_be_rebuilt_from_itself),
        cmocka_unit_test(null_equals_only_null),
        cmocka_unit_test(splitting_drops_empty_pieces),
        cmocka_unit_test(bytes_that_are_not_utf8_are_spelt_out),
        cmocka_unit_test(a_terminal_is_given_nothing_to_obey),
        cmocka_unit_test(shell_words_are_quoted_only_when_they_must_be),
        cmocka_unit_test(slips_find_their_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
