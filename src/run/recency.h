// The parts of a file in the order in which they were last touched, oldest first: what a cache
// below forgets first. Unlike other extents, these are not ascending.
#pragma once

#include "kernels/extents.h"

void recency_forget(struct extents *recency, struct extent extent);
void recency_touch(struct extents *recency, struct extent extent);

// The bytes from..to, counted from the oldest. free(items) releases them.
struct extents recency_slice(const struct extents *recency, uint64_t from, uint64_t to);
