// The overall answer for a timeline, from its episodes.
#pragma once

#include "model/timeline.h"
#include "model/verdict.h"

// The episodes come in order of their starts.
struct verdict *headline_of(const struct timeline *timeline, const struct verdict_list *episodes);
