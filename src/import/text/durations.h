// BenchTool's durations.log: the milliseconds of one request on each line, and nothing else.
#pragma once

#include "model/result.h"

// Moves each result that is only such a log into the BenchTool run that it belongs to.
void durations_join(struct result **results, size_t count);
