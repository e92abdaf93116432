// Finds the stretches of a timeline in which something was wrong, without saying why.
#pragma once

#include "diagnose/contention/samples.h"
#include "model/episode.h"

// From this share of its time on a run queue, or withheld by the hypervisor, work feels it.
#define STARVED_SHARE 0.2
#define STOLEN_SHARE 0.2
// What has begun goes on until it falls below this part of the level that began it.
#define CONTINUING_SHARE 0.75

struct trouble {
    struct stretch during;
    enum symptom symptom;
    double quiet;           // the usual level of the symptom's column
    struct sample_set bad;  // the samples of `during` that showed it
    struct sample_set calm; // the nearest in which nothing of the kind was wrong; may be none
};

struct trouble_list {
    struct trouble *items;
    size_t count;
};

void trouble_free(struct trouble *trouble);

// The latency of the track at its best sustained level, whatever its baseline; NAN with no samples.
double stretches_quiet_ns(const struct timeline *timeline, const struct track *track);

const struct number_list *symptom_column(const struct track *track, enum symptom symptom);

// Where the probe, the victim's own I/O or the device was much slower than usual.
struct trouble_list stretches_slow(const struct timeline *timeline, const struct track *track);

// Where a column stayed at or above a level.
struct trouble_list stretches_above(const struct timeline *timeline,
                                    const struct number_list *column, double level);

// Takes the `disturbed` samples out of its calm ones, if that leaves enough or `strictly`.
void trouble_narrow_calm(struct trouble *trouble, const bool *disturbed, bool strictly);

// A copy that covers only a part of it.
struct trouble trouble_part(const struct trouble *trouble, struct stretch part);

// The period on which these rising times recur, or NAN.
double stretches_period(const struct number_list *starts, double resolution_seconds);
