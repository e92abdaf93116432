// The main job: ceilings for each partition, each core and the network.
#pragma once

#include "model/result.h"
#include "run/request.h"
#include "wire/token.h"

// The five basic disk tests in the order of enum disk_test, then stream.
extern const char *const survey_test_names[];

struct survey {
    struct request request;
    bool all;
    uint64_t size;
    const char *peer;
    const struct token *token;
};

// With no directories and without `all`, it takes the current one.
int survey_run(const struct survey *survey, const char *const *named, size_t count,
               struct result *result, struct error *error);
