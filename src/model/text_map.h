// Numbers distinct texts 0, 1, 2... in the order first seen, with look-ups in constant time.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// All zeros is empty.
struct text_map {
    struct json_t *positions;
    size_t count;
};

// The position of the text, which is added if it is new.
size_t text_map_place(struct text_map *map, const char *text);
// The position of the text, or `count` if it is not there.
size_t text_map_find(const struct text_map *map, const char *text);
bool text_map_has(const struct text_map *map, const char *text);
void text_map_free(struct text_map *map);
