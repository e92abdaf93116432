#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *must_have(void *memory)
{
    if (memory)
        return memory;
    fputs("ioceil: out of memory\n", stderr);
    _exit(3);
}

void *alloc_zeroed(size_t count, size_t size)
{
    return must_have(calloc(MAX(count, 1), MAX(size, 1)));
}

void *alloc_resize(void *old, size_t count, size_t size)
{
    return must_have(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *list_reserve(void *items, size_t count, size_t size)
{
    const bool full = (count & (count - 1)) == 0;
    return full ? alloc_resize(items, MAX(2 * count, 1), size) : items;
}

void text_list_add(struct text_list *list, const char *text)
{
    LIST_PUSH(*list, must_have(strdup(text)));
}

void text_list_add_new(struct text_list *list, const char *text)
{
    if (text && !text_list_has(list, text))
        text_list_add(list, text);
}

bool text_list_has(const struct text_list *list, const char *text)
{
    FOR_EACH (item, *list)
        if (strcmp(item, text) == 0)
            return true;
    return false;
}

void text_list_free(struct text_list *list)
{
    FOR_EACH (item, *list)
        free(item);
    free(list->items);
    *list = (struct text_list){0};
}
