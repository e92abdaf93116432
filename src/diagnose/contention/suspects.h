// Which of a timeline's processes and cgroups took a resource during a stretch.
#pragma once

#include "diagnose/contention/stretches.h"
#include "model/verdict.h"

// Adds to the verdict, heaviest first, those whose use of the track's device, or of the CPUs if
// `track` is NULL, was new in the stretch. Returns that new use as a share of all use.
double suspects_new(const struct timeline *timeline, const struct track *track,
                    struct trouble trouble, struct verdict *verdict);

// The same for all heavy users, new or not.
double suspects_present(const struct timeline *timeline, const struct track *track,
                        struct stretch stretch, struct verdict *verdict);

// "tar (pid 812) and gzip (pid 813)", for the caller to free, and the sum of their shares.
char *suspects_names(const struct verdict *verdict, double *share);
