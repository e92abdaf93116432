#include "model/host_loads.h"

#include "base/text.h"
#include "model/cluster.h"
#include "model/text_map.h"

static char *key_of(const struct measurement *figure)
{
    unsigned traits = TRAIT_BIT(TRAIT_TARGET) | TRAIT_BIT(TRAIT_TEST) | TRAIT_BIT(TRAIT_DIRECTION) |
                      TRAIT_BIT(TRAIT_STAGE) | TRAIT_BIT(TRAIT_MODE);
    if (figure->resource == RESOURCE_DISK)
        traits |= TRAIT_BIT(TRAIT_BLOCK) & ~traits_searched(figure);
    return traits_key(figure, traits);
}

// Every host runs the same list of loads, so its second figure of a kind is for the second load.
struct host_loads host_loads_sort(const struct selection *figures)
{
    struct host_loads loads = {0};
    struct text_map positions = {0};
    struct text_map taken = {0};
    FOR_EACH (figure, *figures) {
        char *key = key_of(figure);
        char *repeat = text_format("%s\n%s\n%s", figure->host ? figure->host : "",
                                   figure->peer ? figure->peer : "", key);
        while (text_map_has(&taken, repeat)) {
            text_append(&repeat, "\n");
            text_append(&key, "\n");
        }
        text_map_place(&taken, repeat);
        const size_t position = text_map_place(&positions, key);
        if (position == loads.count)
            LIST_PUSH(loads, {0});
        LIST_PUSH(loads.items[position], figure); // NOLINT(clang-analyzer-core.NullDereference)
        free(key);
        free(repeat);
    }
    text_map_free(&positions);
    text_map_free(&taken);
    return loads;
}

struct host_loads host_loads_of(const struct result *result)
{
    struct selection figures = {0};
    FOR_EACH (figure, result->measurements)
        if (figure->scope == SCOPE_HOST && figure->host)
            LIST_PUSH(figures, figure);
    const struct host_loads loads = host_loads_sort(&figures);
    free((void *)figures.items);
    return loads;
}

void host_loads_free(struct host_loads *loads)
{
    FOR_EACH (load, *loads)
        free((void *)load.items);
    free(loads->items);
    *loads = (struct host_loads){0};
}

bool load_is_pair(const struct measurement *figure)
{
    return figure->host && figure->peer && role_of(figure) == ROLE_PAIRS;
}

const char *pair_sender(const struct measurement *pair)
{
    return pair->direction == DIRECTION_RECEIVE ? pair->peer : pair->host;
}

const char *pair_receiver(const struct measurement *pair)
{
    return pair->direction == DIRECTION_RECEIVE ? pair->host : pair->peer;
}
