// One figure from those of several hosts that ran at once, with their times on one clock.
#pragma once

#include "model/traits.h"

// Each gives a new measurement, without a scope, from at least one part. Latency comes from the
// merged histograms.

// The sum of the rates over the window in which every host was running.
struct measurement *total_over_common_window(const struct selection *parts);

// For hosts that each had a set amount to do: all of it, from the first start to the last finish.
struct measurement *total_of_work(const struct selection *parts);
