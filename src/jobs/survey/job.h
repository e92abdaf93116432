// The main job: ceilings for each partition, each core and the network.
#pragma once

#include "model/result.h"
#include "run/request.h"

// The five basic disk tests in the order of enum disk_test, then stream.
extern const char *const survey_test_names[];

struct survey {
    struct request request;
    bool all;
    uint64_t size;
    const char *peer, *token_file;
};

// With no directories and without `all`, it takes the current one.
int survey_run(const struct survey *survey, const char *const *named, size_t count,
               struct result *result, struct error *error);

// Adds a writable directory on each mounted partition that `directories` does not cover yet, and a
// `skipped` finding for each mount that it leaves out.
void survey_find_mounts(struct text_list *directories, struct result *result);
