// The report as one HTML file, which needs nothing else to open.
#pragma once

#include "model/result.h"

#include <stdio.h>

void html_write(FILE *stream, const struct result *const *results, size_t count);
