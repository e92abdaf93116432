// Results as their commands printed them.
#pragma once

#include "model/result.h"

#include <stdio.h>

// Several results each get a heading.
void text_write(FILE *stream, const struct result *const *results, size_t count);
