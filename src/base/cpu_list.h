// An ordered choice of CPUs, by their OS numbers.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define MAX_CPUS 2048

struct cpu_list {
    size_t count;
    int ids[MAX_CPUS];
};

// "0-3,8", kept in the order written.
int cpu_list_parse(const char *text, struct cpu_list *list, struct error *error);
bool cpu_list_has(const struct cpu_list *list, int id);

// "0-3,8" from the numbers that a result holds, for the caller to free.
char *cpu_list_format(const double *ids, size_t count);
