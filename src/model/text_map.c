// It lives here because its hash table is Jansson's.
#include "model/text_map.h"

#include <jansson.h>

size_t text_map_find(const struct text_map *map, const char *text)
{
    const json_t *position = json_object_get(map->positions, text);
    return position ? (size_t)json_integer_value(position) : map->count;
}

bool text_map_has(const struct text_map *map, const char *text)
{
    return text_map_find(map, text) < map->count;
}

size_t text_map_place(struct text_map *map, const char *text)
{
    if (!map->positions)
        map->positions = json_object();
    const size_t position = text_map_find(map, text);
    if (position == map->count)
        json_object_set_new_nocheck(map->positions, text, json_integer((json_int_t)map->count++));
    return position;
}

void text_map_free(struct text_map *map)
{
    json_decref(map->positions);
    *map = (struct text_map){0};
}
