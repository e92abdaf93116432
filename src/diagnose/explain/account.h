// Estimates for a watched run. Steps that take turns add up, as their shares of the budget do;
// steps that overlap are each a bound, at the time for which they are occupied.
#pragma once

#include "diagnose/explain/predict.h"
#include "diagnose/explain/shapes.h"

// How far off a changed price may be.
#define PRICE_ERROR 0.1
// A faster link delivers at least its factor to this power, if the far end keeps up in part.
#define FAR_END_EXPONENT 0.75
// Below this share, a load's own time is too thinly measured to be multiplied.
#define MEASURED_SHARE 0.05
// A range is worth a word of doubt when that widens it by this factor.
#define DOUBTFUL_FACTOR 1.2

// The new time, built up load by load. All are shares of the present time.
struct account {
    const struct forecast *forecast;
    struct disk_shapes shapes;
    double in_turn;
    struct estimate overlapped, largest;
};

// A time, moved by this error in the direction in which the forecast leans.
double leaning(const struct forecast *forecast, double value, double error);

void account_add(struct account *account, double share, double occupied, enum cause cause);
// A load whose waits become `factor` times as long.
void account_change(struct account *account, const struct budget_load *load, double occupied,
                    double factor, enum cause cause);
// The share of a new ceiling that the present traffic would take.
void account_demand(struct account *account, double demand, enum cause cause);

void account_storage(struct account *account, const struct budget_load *load, enum cause cause);
void account_network(struct account *account, const struct budget_load *load, enum cause cause);
// Work that no thread was seen waiting for, and that the change may make dear.
void account_unseen_storage(struct account *account);
void account_unseen_network(struct account *account);

void allow_for_clients(const struct forecast *forecast, struct estimate *estimate);
