// How much of what an application reads had been evicted from the cache before. The kernel counts
// that by memory cgroup, so it is set against the application's own reads, step by step.
#pragma once

#include "observe/process_table.h"

// All zeros is the start.
struct rereads {
    pid_t reader;
    char *path; // of the counters of the reader's cgroup
    double refaults, read_bytes, bytes;
};

// Call after each reading of the table.
void rereads_count(struct rereads *rereads, const struct process_table *table);

// The bytes, or NAN if it read nothing.
double rereads_finish(struct rereads *rereads);
