#include "model/schema.h"

#include "base/text.h"

#include <string.h>

// NOLINTBEGIN(misc-no-recursion): the depth is that of the tables

void shape_init(const struct shape *shape, void *object)
{
    memset(object, 0, shape->size);
    for (size_t f = 0; f < shape->field_count; f++) {
        const struct field *field = &shape->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_FIGURE || field->kind == FIELD_MOMENT)
            *(double *)member = NAN;
        else if (field->kind == FIELD_INDEX)
            *(int *)member = -1;
        else if (field->kind == FIELD_PART)
            shape_init(field->shape, member);
    }
}

void *shape_new(const struct shape *shape)
{
    void *object = alloc_resize(NULL, 1, shape->size);
    shape_init(shape, object);
    return object;
}

// Turns a bitwise copy into one that owns everything that it points to.
static void unshare(const struct shape *shape, void *object)
{
    for (size_t f = 0; f < shape->field_count; f++) {
        const struct field *field = &shape->fields[f];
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
            unshare(field->shape, member);
        } else if (field->kind == FIELD_SECTION) {
            *(void **)member = shape_copy(field->shape, *(void **)member);
        } else if (field->kind == FIELD_LIST) {
            struct object_list own = {0};
            FOR_EACH (item, *(struct object_list *)member)
                LIST_PUSH(own, shape_copy(field->shape, item));
            *(struct object_list *)member = own;
        }
    }
}

void *shape_copy(const struct shape *shape, const void *object)
{
    if (!object)
        return NULL;
    void *copy = memcpy(alloc_resize(NULL, 1, shape->size), object, shape->size);
    unshare(shape, copy);
    return copy;
}

void shape_clear(const struct shape *shape, void *object)
{
    for (size_t f = 0; f < shape->field_count; f++) {
        const struct field *field = &shape->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_TEXT)
            free(*(char **)member);
        else if (field->kind == FIELD_FIGURES)
            free(((struct number_list *)member)->items);
        else if (field->kind == FIELD_TEXTS)
            text_list_free(member);
        else if (field->kind == FIELD_PART)
            shape_clear(field->shape, member);
        else if (field->kind == FIELD_SECTION)
            shape_free(field->shape, *(void **)member);
        else if (field->kind == FIELD_LIST)
            shape_free_list(field->shape, member);
    }
    shape_init(shape, object);
}

void shape_free(const struct shape *shape, void *object)
{
    if (object)
        shape_clear(shape, object);
    free(object);
}

void *shape_append(const struct shape *shape, void *list)
{
    void *object = shape_new(shape);
    LIST_PUSH(*(struct object_list *)list, object);
    return object;
}

void shape_free_list(const struct shape *shape, void *list)
{
    struct object_list *objects = list;
    FOR_EACH (item, *objects)
        shape_free(shape, item);
    free(objects->items);
    *objects = (struct object_list){0};
}

void shape_visit_texts(const struct shape *shape, void *object, text_visitor *visit, void *context)
{
    for (size_t f = 0; f < shape->field_count; f++) {
        const struct field *field = &shape->fields[f];
        void *member = field_in(field, object);
        if (field->kind == FIELD_TEXT && *(char **)member) {
            visit(member, field, context);
        } else if (field->kind == FIELD_TEXTS) {
            const struct text_list *texts = member;
            for (size_t i = 0; i < texts->count; i++)
                visit(&texts->items[i], field, context);
        } else if (field->kind == FIELD_PART) {
            shape_visit_texts(field->shape, member, visit, context);
        } else if (field->kind == FIELD_SECTION && *(void **)member) {
            shape_visit_texts(field->shape, *(void **)member, visit, context);
        } else if (field->kind == FIELD_LIST) {
            FOR_EACH (item, *(struct object_list *)member)
                shape_visit_texts(field->shape, item, visit, context);
        }
    }
}

// NOLINTEND(misc-no-recursion)
