#include "model/schema.h"

#include "base/text.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion): the depth is that of the tables

void schema_init(const struct schema *schema, void *object)
{
    memset(object, 0, schema->size);
    for (size_t f = 0; f < schema->field_count; f++) {
        const struct field *field = &schema->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_FIGURE || field->kind == FIELD_MOMENT)
            *(double *)member = NAN;
        else if (field->kind == FIELD_INDEX)
            *(int *)member = -1;
        else if (field->kind == FIELD_PART)
            schema_init(field->schema, member);
    }
}

void *schema_new(const struct schema *schema)
{
    void *object = alloc_resize(NULL, 1, schema->size);
    schema_init(schema, object);
    return object;
}

// Turns a bitwise copy into one that owns everything that it points to.
static void unshare(const struct schema *schema, void *object)
{
    for (size_t f = 0; f < schema->field_count; f++) {
        const struct field *field = &schema->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_TEXT) {
            *(char **)member = text_copy(*(char **)member);
        } else if (field->kind == FIELD_FIGURES) {
            struct number_list own = {0};
            FOR_EACH (figure, *(struct number_list *)member)
                LIST_PUSH(own, figure);
            *(struct number_list *)member = own;
        } else if (field->kind == FIELD_TEXTS) {
            struct text_list own = {0};
            FOR_EACH (text, *(struct text_list *)member)
                text_list_add(&own, text);
            *(struct text_list *)member = own;
        } else if (field->kind == FIELD_PART) {
            unshare(field->schema, member);
        } else if (field->kind == FIELD_SECTION) {
            *(void **)member = schema_copy(field->schema, *(void **)member);
        } else if (field->kind == FIELD_LIST) {
            struct object_list own = {0};
            FOR_EACH (item, *(struct object_list *)member)
                LIST_PUSH(own, schema_copy(field->schema, item));
            *(struct object_list *)member = own;
        }
    }
}

void *schema_copy(const struct schema *schema, const void *object)
{
    if (!object)
        return NULL;
    void *copy = memcpy(alloc_resize(NULL, 1, schema->size), object, schema->size);
    unshare(schema, copy);
    return copy;
}

void schema_clear(const struct schema *schema, void *object)
{
    for (size_t f = 0; f < schema->field_count; f++) {
        const struct field *field = &schema->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_TEXT)
            free(*(char **)member);
        else if (field->kind == FIELD_FIGURES)
            free(((struct number_list *)member)->items);
        else if (field->kind == FIELD_TEXTS)
            text_list_free(member);
        else if (field->kind == FIELD_PART)
            schema_clear(field->schema, member);
        else if (field->kind == FIELD_SECTION)
            schema_free(field->schema, *(void **)member);
        else if (field->kind == FIELD_LIST)
            schema_free_list(field->schema, member);
    }
    schema_init(schema, object);
}

void schema_free(const struct schema *schema, void *object)
{
    if (object)
        schema_clear(schema, object);
    free(object);
}

void *schema_append(const struct schema *schema, void *list)
{
    void *object = schema_new(schema);
    LIST_PUSH(*(struct object_list *)list, object);
    return object;
}

void schema_free_list(const struct schema *schema, void *list)
{
    struct object_list *objects = list;
    FOR_EACH (item, *objects)
        schema_free(schema, item);
    free(objects->items);
    *objects = (struct object_list){0};
}

void schema_visit_texts(const struct schema *schema, void *object, text_visitor *visit,
                        void *context)
{
    for (size_t f = 0; f < schema->field_count; f++) {
        const struct field *field = &schema->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_TEXT && *(char **)member) {
            visit(member, field, context);
        } else if (field->kind == FIELD_TEXTS) {
            const struct text_list *texts = member;
            for (size_t i = 0; i < texts->count; i++)
                visit(&texts->items[i], field, context);
        } else if (field->kind == FIELD_PART) {
            schema_visit_texts(field->schema, member, visit, context);
        } else if (field->kind == FIELD_SECTION && *(void **)member) {
            schema_visit_texts(field->schema, *(void **)member, visit, context);
        } else if (field->kind == FIELD_LIST) {
            FOR_EACH (item, *(struct object_list *)member)
                schema_visit_texts(field->schema, item, visit, context);
        }
    }
}

// NOLINTEND(misc-no-recursion)
