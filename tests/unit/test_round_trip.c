// Results of every shape, made by walking the field tables, survive saving and copying.
#include "base/text.h"
#include "import/load.h"
#include "model/json.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define TRIALS 150

// NOLINTBEGIN(misc-no-recursion): the depth is that of the tables

static char *random_text(uint64_t *seed)
{
    static const char *const pieces[] = {
        "a",  "/mnt/x", " ",  "\"", "\\", "\n",  "\r", "\t",   "\033[1m",  "é",
        "漢", "😀",      "%s", "> ", "^M", "nan", "}",  "&gt;", "\xc2\xa0", "\xef\xbb\xbf"};
    char *text = text_copy("");
    for (uint64_t left = random_below(seed, 5); left > 0; left--)
        text_append(&text, "%s", pieces[random_below(seed, COUNT_OF(pieces))]);
    return text;
}

static double random_figure(uint64_t *seed)
{
    const double size = random_magnitude(seed, 1e-12, 1e21);
    const double figures[] = {0, size, -size, round(size), NAN};
    return figures[random_below(seed, COUNT_OF(figures))];
}

static int random_choice(uint64_t *seed, const char *const *choices)
{
    uint64_t count = 1;
    while (choices[count])
        count++;
    return (int)random_below(seed, count);
}

static void fill(const struct schema *schema, void *object, uint64_t *seed);

static void fill_field(const struct field *field, void *member, uint64_t *seed)
{
    const uint64_t items = random_below(seed, 3);
    switch (field->kind) {
    case FIELD_FIGURE:
        *(double *)member = random_figure(seed);
        break;
    case FIELD_MOMENT:
        *(double *)member = random_magnitude(seed, 1e9, 4e9);
        break;
    case FIELD_SETTING:
        *(uint64_t *)member = random_next(seed) >> (2 + random_below(seed, 62));
        break;
    case FIELD_INDEX:
        *(int *)member = (int)(random_next(seed) >> (33 + random_below(seed, 31)));
        break;
    case FIELD_FLAG:
    case FIELD_BOOL:
        *(bool *)member = items > 0;
        break;
    case FIELD_TEXT:
        *(char **)member = random_text(seed);
        break;
    case FIELD_CHOICE:
        *(int *)member = random_choice(seed, field->choices);
        break;
    case FIELD_FIGURES:
        for (uint64_t i = 0; i < items; i++)
            LIST_PUSH(*(struct number_list *)member, random_figure(seed));
        break;
    case FIELD_TEXTS:
        for (uint64_t i = 0; i < items; i++)
            LIST_PUSH(*(struct text_list *)member, random_text(seed));
        break;
    case FIELD_PART:
        fill(field->schema, member, seed);
        break;
    case FIELD_SECTION:
        fill(field->schema, *(void **)member = schema_new(field->schema), seed);
        break;
    case FIELD_LIST:
        for (uint64_t i = 0; i < items; i++)
            fill(field->schema, schema_append(field->schema, member), seed);
        break;
    }
}

static void fill(const struct schema *schema, void *object, uint64_t *seed)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (random_below(seed, 4) > 0)
            fill_field(&schema->fields[i], field_in(&schema->fields[i], object), seed);
}

static bool same_figure(double one, double other, double allowed)
{
    return known(one) ? fabs(one - other) <= allowed : !known(other);
}

static void assert_same(const struct schema *schema, const void *one, const void *other);

static bool same_list(const struct field *field, const void *one, const void *other)
{
    const size_t count = ((const struct object_list *)one)->count;
    bool same = count == ((const struct object_list *)other)->count;
    for (size_t i = 0; i < count && same; i++) {
        if (field->kind == FIELD_FIGURES) {
            const double figure = ((const struct number_list *)one)->items[i];
            same = same_figure(figure, ((const struct number_list *)other)->items[i],
                               fabs(figure) * 5.1e-9);
        } else if (field->kind == FIELD_TEXTS) {
            same = text_equal(((const struct text_list *)one)->items[i],
                              ((const struct text_list *)other)->items[i]);
        } else {
            assert_same(field->schema, ((const struct object_list *)one)->items[i],
                        ((const struct object_list *)other)->items[i]);
        }
    }
    return same;
}

static bool same_field(const struct field *field, const void *one, const void *other)
{
    switch (field->kind) {
    case FIELD_FIGURE:
        return same_figure(*(const double *)one, *(const double *)other,
                           fabs(*(const double *)one) * 5.1e-9);
    case FIELD_MOMENT:
        return same_figure(*(const double *)one, *(const double *)other, 1e-5);
    case FIELD_SETTING:
        return *(const uint64_t *)one == *(const uint64_t *)other;
    case FIELD_INDEX:
    case FIELD_CHOICE:
        return *(const int *)one == *(const int *)other;
    case FIELD_FLAG:
    case FIELD_BOOL:
        return *(const bool *)one == *(const bool *)other;
    case FIELD_TEXT:
        return text_equal(*(char *const *)one, *(char *const *)other);
    case FIELD_PART:
        assert_same(field->schema, one, other);
        return true;
    case FIELD_SECTION:
        if (*(void *const *)one && *(void *const *)other)
            assert_same(field->schema, *(void *const *)one, *(void *const *)other);
        return !*(void *const *)one == !*(void *const *)other;
    default:
        return same_list(field, one, other);
    }
}

static void assert_same(const struct schema *schema, const void *one, const void *other)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (!same_field(field, field_in(field, one), field_in(field, other)))
            fail_msg("%s.%s differs", schema->name, field->name);
    }
}

// NOLINTEND(misc-no-recursion)

static struct result *random_result(uint64_t *seed)
{
    struct result *result = schema_new(&result_schema);
    fill(&result_schema, result, seed);
    result->format = RESULT_FORMAT;
    return result;
}

static void a_saved_result_loads_as_it_was_and_saves_the_same(void **state)
{
    (void)state;
    uint64_t seed = random_seed();
    for (int trial = 0; trial < TRIALS; trial++) {
        struct result *result = random_result(&seed);
        struct error error;
        char *text = schema_to_text(&result_schema, result, trial % 2);
        struct result *loaded = load_bytes("saved", text, strlen(text), NULL, &error);
        if (!loaded)
            fail_msg("trial %d: %s", trial, error.message);
        assert_same(&result_schema, result, loaded);
        char *again = schema_to_text(&result_schema, loaded, trial % 2);
        assert_string_equal(again, text);
        free(again);
        free(text);
        result_free(loaded);
        result_free(result);
    }
}

static void a_copy_is_equal_and_owns_its_parts(void **state)
{
    (void)state;
    uint64_t seed = random_seed();
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t same_seed = seed;
        struct result *result = random_result(&seed);
        struct result *twin = random_result(&same_seed);
        struct result *copy = schema_copy(&result_schema, result);
        result_free(result);
        assert_same(&result_schema, twin, copy);
        result_free(twin);
        result_free(copy);
    }
}

static void a_result_cut_anywhere_is_refused(void **state)
{
    (void)state;
    uint64_t seed = random_seed();
    for (int trial = 0; trial < TRIALS; trial++) {
        struct result *result = random_result(&seed);
        struct error error;
        char *text = schema_to_text(&result_schema, result, true);
        assert_null(load_bytes("cut", text, random_below(&seed, strlen(text) - 1), NULL, &error));
        free(text);
        result_free(result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_result_loads_as_it_was_and_saves_the_same),
        cmocka_unit_test(a_copy_is_equal_and_owns_its_parts),
        cmocka_unit_test(a_result_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
