// What one operation of a load costs, how many there are, and which ceiling they are held against.
#pragma once

#include "diagnose/explain/run.h"

// More requests than this for each commit show that they share commits.
#define GROUPED_REQUESTS 1.3

// What is not known is NAN.
struct price {
    double count;     // commits, device requests or exchanges in the whole run
    double seconds;   // for one
    double bytes;     // in one
    double in_flight; // while there are any
};

struct price price_of(const struct run *run, const struct budget_load *load);
// That of a storage load's requests to the device, also if they are for commits.
struct price request_price(const struct run *run, const struct budget_load *load);

// The busiest device under a load's mount, or NULL.
const struct device_use *device_of(const struct run *run, const struct budget_load *load);

// Whether a storage load's bytes go to the device or come from it.
bool load_writes(const struct run *run, const struct budget_load *load);

// The fullest ceiling with this cause that applies to the load, or NULL.
const struct bound *bound_of(const struct run *run, const struct budget_load *load,
                             enum cause cause);
// How much of it the application uses while it is in that load.
double share_while_in(const struct bound *bound, const struct budget_load *load);

// A finished test on this mount, or NULL.
const struct measurement *test_on(const struct run *run, const struct mount_use *mount,
                                  enum test test);

// Fills the verdict's budget, and the figures of its gap that come from the budget.
void prices_fill_budget(struct run *run);
