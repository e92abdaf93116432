// A change to the machine or the deployment, as --what-if gives it.
#pragma once

#include "base/alloc.h"
#include "base/units.h"

// Either `value`, or `factor` times what it is now. Both are 0 if it is to stay as it is.
struct new_rate {
    struct rate rate;
    double factor;
};

// Times that stay as they are are NAN.
struct what_if {
    char *text, *data;
    struct new_rate disk, net, cpus;
    double commit_seconds, round_trip_seconds;
};

struct what_if_list {
    struct what_if *items;
    size_t count;
};

// Reads KEY=VALUE[,...] and appends it.
int what_if_parse(const char *text, struct what_if_list *changes, struct error *error);
void what_if_list_free(struct what_if_list *changes);

static inline bool new_rate_is_set(struct new_rate rate)
{
    return rate.rate.value > 0 || rate.factor > 0;
}

// TCP's share of a link that is typed as a standard Ethernet speed; otherwise 1.
double link_payload_share(struct rate rate);
