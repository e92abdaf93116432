// Results as gauges, in the text format that node_exporter's textfile collector reads.
#pragma once

#include "model/result.h"

#include <stdio.h>

void prometheus_write(FILE *stream, const struct result *const *results, size_t count);
