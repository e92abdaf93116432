#include "report/html/groups.h"

#include "base/text.h"
#include "model/source.h"
#include "model/text_map.h"

bool is_headline(const struct measurement *measurement)
{
    return measurement->scope <= SCOPE_TOTAL;
}

bool is_paced(const struct measurement *measurement)
{
    return known(measurement->offered_ops_per_second) ||
           (measurement->source && measurement->source->paced);
}

struct selection select_where(const struct result *result, measurement_filter *filter)
{
    struct selection selection = {0};
    FOR_EACH (measurement, result->measurements)
        if (filter(measurement))
            LIST_PUSH(selection, measurement);
    return selection;
}

struct groups group_by(const struct selection *selection, unsigned traits)
{
    struct groups groups = {0};
    struct text_map keys = {0};
    FOR_EACH (measurement, *selection) {
        char *key = traits_key(measurement, traits);
        const size_t position = text_map_place(&keys, key);
        free(key);
        if (position >= groups.count)
            LIST_PUSH(groups, {0});
        LIST_PUSH(groups.items[position], measurement);
    }
    text_map_free(&keys);
    return groups;
}

void groups_free(struct groups *groups)
{
    FOR_EACH (group, *groups)
        free(group.items);
    free(groups->items);
}

unsigned naming_traits(const struct selection *selection)
{
    const unsigned traits = traits_that_tell_apart(selection);
    const struct measurement *first = selection->count > 0 ? selection->items[0] : NULL;
    char *name = first && first->resource == RESOURCE_APP ? trait_value(first, TRAIT_NAME) : NULL;
    const unsigned always =
        name ? TRAIT_BIT(TRAIT_NAME) : TRAIT_BIT(TRAIT_TEST) | TRAIT_BIT(TRAIT_PEER);
    free(name);
    return traits | always;
}

char *remark_on(const struct measurement *measurement)
{
    const unsigned settings = ALL_TRAITS & ~(TRAIT_BIT(TRAIT_MODE) - 1);
    char *remark = traits_label(measurement, settings);
    if (measurement->trust)
        text_append(&remark, "%s%s", *remark ? "; " : "", trust_names[measurement->trust]);
    if (measurement->limit)
        text_append(&remark, "%slimit: %s", *remark ? "; " : "", cause_names[measurement->limit]);
    return remark;
}
