#include "model/json.h"

#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_INTEGER 0x1p62

// NOLINTBEGIN(misc-no-recursion): the depth is that of the tables

static json_t *schema_to_json(const struct schema *schema, const void *object);
static int schema_from_json(const struct schema *schema, const json_t *json, void *object,
                            struct error *error);

static json_t *figure_to_json(double figure)
{
    if (!isfinite(figure))
        return NULL;
    if (fabs(figure) < 1e8) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.9g", figure);
        figure = strtod(digits, NULL);
    } else {
        figure = round(figure);
    }
    const bool whole = figure == round(figure) && fabs(figure) < LARGEST_INTEGER;
    return whole ? json_integer((json_int_t)figure) : json_real(figure);
}

static json_t *text_to_json(const char *text)
{
    if (!text)
        return NULL;
    char *valid = text_as_utf8(text);
    json_t *json = json_string_nocheck(valid);
    free(valid);
    return json;
}

static json_t *list_to_json(const struct field *field, const void *member)
{
    json_t *array = json_array();
    if (field->kind == FIELD_FIGURES) {
        FOR_EACH (figure, *(const struct number_list *)member)
            json_array_append_new(array, isfinite(figure) ? figure_to_json(figure) : json_null());
    } else if (field->kind == FIELD_TEXTS) {
        FOR_EACH (text, *(const struct text_list *)member)
            json_array_append_new(array, text_to_json(text));
    } else {
        FOR_EACH (item, *(const struct object_list *)member)
            json_array_append_new(array, schema_to_json(field->schema, item));
    }
    return array;
}

static json_t *unless_empty(json_t *json)
{
    if (json_array_size(json) > 0 || json_object_size(json) > 0)
        return json;
    json_decref(json);
    return NULL;
}

// NULL when the field is absent.
static json_t *field_to_json(const struct field *field, const void *member)
{
    switch (field->kind) {
    case FIELD_FIGURE:
        return figure_to_json(*(const double *)member);
    case FIELD_MOMENT:
        return json_real(*(const double *)member);
    case FIELD_SETTING:
        return *(const uint64_t *)member ? json_integer(*(const json_int_t *)member) : NULL;
    case FIELD_INDEX:
        return *(const int *)member >= 0 ? json_integer(*(const int *)member) : NULL;
    case FIELD_FLAG:
        return *(const bool *)member ? json_true() : NULL;
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_TEXT:
        return text_to_json(*(char *const *)member);
    case FIELD_CHOICE:
        return *(const int *)member ? json_string(field->choices[*(const int *)member]) : NULL;
    case FIELD_PART:
        return unless_empty(schema_to_json(field->schema, member));
    case FIELD_SECTION:
        return *(void *const *)member ? schema_to_json(field->schema, *(void *const *)member)
                                      : NULL;
    default:
        return field->always ? list_to_json(field, member)
                             : unless_empty(list_to_json(field, member));
    }
}

static json_t *schema_to_json(const struct schema *schema, const void *object)
{
    json_t *json = json_object();
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        json_t *value = field_to_json(field, field_in(field, object));
        if (value)
            json_object_set_new_nocheck(json, field->name, value);
    }
    return json;
}

// Messages grow outwards into a path: ".measurements[2].seconds should be a number".
static int expect(bool met, const char *wanted, struct error *error)
{
    return met ? 0 : REFUSE(error, " should be %s", wanted);
}

static int whole_from_json(const json_t *json, double largest, struct error *error)
{
    const double value = json_number_value(json);
    return expect(json_is_number(json) && value >= 0 && value <= largest && value == floor(value),
                  "a whole number", error);
}

static int item_from_json(const struct field *field, const json_t *item, void *list,
                          struct error *error)
{
    if (field->kind == FIELD_LIST)
        return schema_from_json(field->schema, item, schema_append(field->schema, list), error);
    if (field->kind == FIELD_FIGURES) {
        LIST_PUSH(*(struct number_list *)list, json_is_null(item) ? NAN : json_number_value(item));
        return expect(json_is_number(item) || json_is_null(item), "a number", error);
    }
    if (json_is_string(item))
        text_list_add(list, json_string_value(item));
    return expect(json_is_string(item), "text", error);
}

static int list_from_json(const struct field *field, const json_t *json, void *list,
                          struct error *error)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        if (item_from_json(field, json_array_get(json, i), list, error) < 0)
            return REFUSE(error, "[%zu]%s", i, error->message);
    return expect(json_is_array(json), "a list", error);
}

static int field_from_json(const struct field *field, const json_t *json, void *member,
                           struct error *error)
{
    switch (field->kind) {
    case FIELD_FIGURE:
    case FIELD_MOMENT:
        *(double *)member = json_number_value(json);
        return expect(json_is_number(json), "a number", error);
    case FIELD_SETTING:
        if (whole_from_json(json, LARGEST_INTEGER, error) < 0)
            return -1;
        *(uint64_t *)member = json_is_integer(json) ? (uint64_t)json_integer_value(json)
                                                    : (uint64_t)json_real_value(json);
        return 0;
    case FIELD_INDEX:
        if (whole_from_json(json, INT_MAX, error) < 0)
            return -1;
        *(int *)member = (int)json_number_value(json);
        return 0;
    case FIELD_FLAG:
    case FIELD_BOOL:
        *(bool *)member = json_is_true(json);
        return expect(json_is_boolean(json), "true or false", error);
    case FIELD_TEXT:
        *(char **)member = text_copy(json_string_value(json));
        return expect(json_is_string(json), "text", error);
    case FIELD_CHOICE:
        for (int i = 1; field->choices[i]; i++)
            if (json_is_string(json) && strcasecmp(field->choices[i], json_string_value(json)) == 0)
                *(int *)member = i;
        return expect(json_is_string(json), "text", error);
    case FIELD_PART:
        return schema_from_json(field->schema, json, member, error);
    case FIELD_SECTION:
        *(void **)member = schema_new(field->schema);
        return schema_from_json(field->schema, json, *(void **)member, error);
    default:
        return list_from_json(field, json, member, error);
    }
}

static int schema_from_json(const struct schema *schema, const json_t *json, void *object,
                            struct error *error)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const json_t *value = json_object_get(json, field->name);
        if (value && !json_is_null(value) &&
            field_from_json(field, value, field_in(field, object), error) < 0)
            return REFUSE(error, ".%s%s", field->name, error->message);
    }
    return expect(json_is_object(json), "an object", error);
}

// NOLINTEND(misc-no-recursion)

char *schema_to_text(const struct schema *schema, const void *object, bool indented)
{
    json_t *json = schema_to_json(schema, object);
    // Fifteen digits print every figure as it was rounded, without binary residue.
    char *text =
        json_dumps(json, JSON_REAL_PRECISION(15) | (indented ? JSON_INDENT(2) : JSON_COMPACT));
    json_decref(json);
    if (!text)
        abort();
    const size_t length = strlen(text);
    if (indented) {
        text = alloc_resize(text, length + sizeof "\n", 1);
        memcpy(text + length, "\n", sizeof "\n");
    }
    return text;
}

int schema_from_text(const struct schema *schema, const char *text, size_t length, void *object,
                     struct error *error)
{
    json_error_t syntax;
    json_t *json = json_loadb(text, length, JSON_ALLOW_NUL, &syntax);
    if (!json)
        return REFUSE(error, "line %d is not valid JSON: %s", syntax.line, syntax.text);
    const int status = schema_from_json(schema, json, object, error);
    json_decref(json);
    return status;
}
