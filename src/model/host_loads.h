// Sorts the figures of several hosts by the load that they answer, though each host may have found
// its own depth, block or streams for it.
#pragma once

#include "model/quantity.h"
#include "model/result.h"
#include "model/traits.h"

// In the order first seen. A load holds at most one figure of each host, or ordered pair.
struct host_loads {
    struct selection *items;
    size_t count;
};

struct host_loads host_loads_sort(const struct selection *figures);
// The same for a result's figures of scope `host`.
struct host_loads host_loads_of(const struct result *result);
void host_loads_free(struct host_loads *loads);

// A network figure between two hosts, as against one over loopback or to an outside peer.
bool load_is_pair(const struct measurement *figure);
// The host that the data left, and the one that it reached.
const char *pair_sender(const struct measurement *pair);
const char *pair_receiver(const struct measurement *pair);
