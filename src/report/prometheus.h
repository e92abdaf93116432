// Results as gauges, in the text format that node_exporter's textfile collector reads.
#pragma once

#include "model/result.h"
#include "model/timeline.h"

#include <stdio.h>

void prometheus_write(FILE *stream, const struct result *const *results, size_t count);

// The last `seconds` of a recording that goes on, with the cause from its diagnosis so far.
void prometheus_write_live(FILE *stream, const struct timeline *timeline, double seconds,
                           const struct result *so_far);
