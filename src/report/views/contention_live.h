// A timeline while it is being recorded.
#pragma once

#include "model/result.h"
#include "model/timeline.h"
#include "report/page.h"

#include <stdio.h>

// One screen: the last `seconds`, the recent past, and the latest of `so_far`'s episodes.
void timeline_screen(struct page *page, const struct timeline *timeline, double seconds,
                     const struct result *so_far);

// The same for a log: a heading, and one line for the last `seconds`.
void timeline_log_heading(FILE *stream, const struct timeline *timeline);
void timeline_log_line(FILE *stream, const struct timeline *timeline, double seconds);
