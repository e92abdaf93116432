// Keeps a timeline small however long it runs.
#pragma once

#include "model/timeline.h"

// Merges the neighbouring samples that are most alike until at most `capacity` are left, so that
// long quiet stretches shrink and episodes keep their edges. Recent samples stay as they are.
void timeline_shrink(struct timeline *timeline, size_t capacity);
