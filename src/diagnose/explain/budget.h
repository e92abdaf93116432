// Shares a recording's wall time out among the things that the application does or waits for.
#pragma once

#include "model/budget.h"
#include "model/recording.h"

// One part of the time, at one place. Shares are of the wall time.
struct budget_load {
    enum part part;
    enum direction direction;
    const struct mount_use *mount;
    const struct peer_use *peer;
    double share, occupied;
    double threads; // the mean number that are in it
    double calls, call_seconds;
    struct wait_list records; // borrowed, the largest first
    double waiters;           // the mean number that queue behind it, while it is occupied
    const struct wait_site *queue;
    struct number_list intervals; // seconds
};

struct budget {
    const struct recording *recording;
    LIST(struct budget_load *) loads; // the largest first
    // For a recording that was saved without wait records or peers.
    struct wait_list derived_waits;
    struct peer_use derived_peer;
};

struct budget *budget_new(const struct recording *recording);
void budget_free(struct budget *budget);

double budget_share(const struct budget *budget, enum part part);
// The largest load of a part, or NULL.
const struct budget_load *budget_load(const struct budget *budget, enum part part);

bool part_is_storage(enum part part);

// The file or peer that has most of a load, or else their common directory; for the caller to free.
char *load_where(const struct budget_load *load);
// The threads that have most of it, or NULL.
const char *load_threads(const struct budget_load *load);
// Its main calls, for the caller to free, or NULL.
char *load_calls(const struct budget_load *load);
