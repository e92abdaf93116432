// Keeps a series of samples small however long it runs.
#pragma once

#include "model/schema.h"

struct samples {
    void *series;
    size_t count;
    double (*end_seconds)(const void *series, size_t at);
    // How unlike the next sample this one is: a sum of ratio_step and share_step.
    double (*step)(const void *series, size_t at);
    // Makes one sample of this and the next, which has `next_share` of their time.
    void (*join)(void *series, size_t at, double next_share);
};

// Joins the neighbours that are most alike until at most `capacity` are left, so that long steady
// stretches shrink and changes keep their edges. Recent samples stay as they are.
void downsample(struct samples samples, size_t capacity);

// Differences well below `floor` are noise, however large their ratio.
double ratio_step(double here, double next, double floor);
double share_step(double here, double next);

// The figure for two joined samples.
double joined_figure(enum joining joining, double here, double next, double next_share);
