// Small heap allocations and growing lists. Running out of memory for these ends the process;
// I/O buffers, whose size the user chooses, are mapped elsewhere and fail with a message.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> // MIN and MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));

// All zeros is an empty list, and free(list.items) releases one.
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

// Makes room for item number `count`. The capacity is implied: the next power of two.
void *list_reserve(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

#define LIST_PUSH(list, ...)                                                                       \
    do {                                                                                           \
        __typeof__(*(list).items) pushed_[1] = {__VA_ARGS__};                                      \
        (list).items = list_reserve((list).items, (list).count, sizeof pushed_);                   \
        (list).items[(list).count++] = pushed_[0];                                                 \
    } while (0)

// Declares `item` as a copy of each element in turn. The list must not grow meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared
#define FOR_EACH(item, list)                                                                       \
    for (__typeof__(*(list).items) *item##_at = (list).items, item;                                \
         item##_at && item##_at < (list).items + (list).count && (item = *item##_at, true);        \
         item##_at++)
// NOLINTEND(bugprone-macro-parentheses)

struct number_list {
    double *items;
    size_t count;
};

// Owns its strings.
struct text_list {
    char **items;
    size_t count;
};

// Appends a copy.
void text_list_add(struct text_list *list, const char *text);
// The same, unless it is NULL or there already.
void text_list_add_new(struct text_list *list, const char *text);
bool text_list_has(const struct text_list *list, const char *text);
void text_list_free(struct text_list *list);
