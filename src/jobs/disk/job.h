// The disk command: every test asked for, on every target, for every value of each list.
#pragma once

#include "jobs/disk/measure.h"

struct disk_job {
    struct request request; // `tests` holds values of enum disk_test
    struct whole_list blocks, depths, sizes;
    struct choice_list commits; // values of enum commit_shape
    bool buffered, polled, sqpoll, no_op, sustained;
    const char *destroy;
    double read_share; // of rand-mixed; 0 for the usual
};

// Refuses what is contradictory or unsafe, for all the targets, before it measures any.
int disk_job_run(const struct disk_job *job, const char *const *targets, size_t count,
                 struct result *result, struct error *error);
