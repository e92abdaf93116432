// Numbers as fio's HOWTO defines them: suffixes, hexadecimal, keywords and arithmetic.
#pragma once

#include "base/error.h"

#include <stdint.h>

// With a `kb_base` of 1024, k is 1024 and ki is 1000. With 1000 it is the other way round.
int fio_read_number(const char *text, uint64_t kb_base, uint64_t *number, struct error *error);

// Without a unit it is seconds, but microseconds within parentheses.
int fio_read_time(const char *text, double *seconds, struct error *error);
