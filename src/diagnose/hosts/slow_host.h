#pragma once

#include "model/result.h"
#include "model/traits.h"

// Compares the figures of scope `host`, and adds `slow-host` and `slow-link`.
void diagnose_slow_hosts(struct result *result);

// Appends those pairs of one load that `slow-link` would be about.
void find_slow_links(const struct selection *pairs, struct selection *slow);
