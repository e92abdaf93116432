// A file with one size on each line, such as `find -type f -printf '%s\n'` prints.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

// Appends the sizes, in bytes. "-" is standard input.
int size_list_load(const char *path, struct number_list *sizes, struct error *error);
