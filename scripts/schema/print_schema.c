// Prints the JSON Schema of a result, from the same tables that read and write one.
#include "base/text.h"
#include "model/json.h"
#include "model/result.h"

#include <stdio.h>

// NOLINTBEGIN(misc-no-recursion): the depth is that of the tables

static json_t *object_schema(const struct schema *schema, json_t *definitions);

static json_t *typed(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static json_t *array_of(json_t *items)
{
    return json_pack("{ss so}", "type", "array", "items", items);
}

static json_t *reference_to(const struct schema *schema, json_t *definitions)
{
    json_t *described = object_schema(schema, definitions);
    const json_t *earlier = json_object_get(definitions, schema->name);
    if (earlier && !json_equal(earlier, described)) {
        fprintf(stderr, "Two different schemas are named %s. Rename one.\n", schema->name);
        exit(EXIT_FAILURE);
    }
    json_object_set_new(definitions, schema->name, described);
    return json_pack("{ss+}", "$ref", "#/$defs/", schema->name);
}

static json_t *choice_schema(const char *const *choices)
{
    json_t *names = json_array();
    for (size_t i = 1; choices[i]; i++)
        json_array_append_new(names, json_string(choices[i]));
    return json_pack("{so}", "enum", names);
}

static json_t *field_schema(const struct field *field, json_t *definitions)
{
    switch (field->kind) {
    case FIELD_FIGURE:
    case FIELD_MOMENT:
        return typed("number");
    case FIELD_SETTING:
    case FIELD_INDEX:
        return json_pack("{ss si}", "type", "integer", "minimum", field->kind == FIELD_SETTING);
    case FIELD_FLAG:
    case FIELD_BOOL:
        return typed("boolean");
    case FIELD_TEXT:
        return typed("string");
    case FIELD_CHOICE:
        return choice_schema(field->choices);
    case FIELD_FIGURES:
        return array_of(json_pack("{s[ss]}", "type", "number", "null"));
    case FIELD_TEXTS:
        return array_of(typed("string"));
    case FIELD_LIST:
        return array_of(reference_to(field->schema, definitions));
    default:
        return reference_to(field->schema, definitions);
    }
}

static json_t *object_schema(const struct schema *schema, json_t *definitions)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        json_t *property = json_pack("{ss}", "description", field->meaning);
        json_object_update_new(property, field_schema(field, definitions));
        json_object_set_new(properties, field->name, property);
        const bool format = schema == &result_schema && text_equal(field->name, "format");
        if (format)
            json_object_set_new(property, "maximum", json_integer(RESULT_FORMAT));
        if (format || field->always || field->kind == FIELD_BOOL)
            json_array_append_new(required, json_string(field->name));
    }
    json_t *described = typed("object");
    if (json_array_size(required) > 0)
        json_object_set(described, "required", required);
    json_decref(required);
    json_object_set_new(described, "properties", properties);
    return described;
}

// NOLINTEND(misc-no-recursion)

int main(void)
{
    json_t *definitions = json_object();
    json_t *described = json_pack(
        "{ss ss ss}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title",
        "ioceil result", "description",
        "Figures are in bytes, seconds, nanoseconds and shares from 0 to 1. A figure that is not "
        "known is absent. Readers ignore fields that they do not know.");
    json_object_update_new(described, object_schema(&result_schema, definitions));
    json_object_set_new(described, "$defs", definitions);
    const int status = json_dumpf(described, stdout, JSON_INDENT(2));
    json_decref(described);
    return status == 0 && puts("") >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
