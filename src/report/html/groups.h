// Choosing the measurements that share a chart.
#pragma once

#include "model/result.h"
#include "model/traits.h"

typedef bool measurement_filter(const struct measurement *measurement);

bool is_headline(const struct measurement *measurement);
// Its rate was set, not found.
bool is_paced(const struct measurement *measurement);

// Free `items`.
struct selection select_where(const struct result *result, measurement_filter *filter);

struct groups {
    struct selection *items;
    size_t count;
};

// Splits them by resource and by these traits, in the order first seen.
struct groups group_by(const struct selection *selection, unsigned traits);
void groups_free(struct groups *groups);

// The traits that tell these apart, with the test and peer, or an application run's name.
unsigned naming_traits(const struct selection *selection);

// The settings, the trust and the limit. Free it.
char *remark_on(const struct measurement *measurement);
