// Downsamples a timeline.
#pragma once

#include "model/timeline.h"

void timeline_shrink(struct timeline *timeline, size_t capacity);
