// Results as CSV: a row for each measurement, and a column for each of its fields.
#pragma once

#include "model/result.h"

#include <stdio.h>

#define CSV_FIRST_COLUMNS "result,command,started"

void csv_write(FILE *stream, const struct result *const *results, size_t count);
