// What was checked on one mount.
#pragma once

#include "model/machine.h"
#include "model/requirement.h"
#include "model/result.h"
#include "model/test.h"
#include "model/trial.h"

enum check_group {
    GROUP_ABSENT,
    GROUP_IS,
    GROUP_DOES,
    GROUP_KEEPS,
    GROUP_ENOUGH,
};

struct check_line {
    enum check_group group;
    char *name;
    enum check_outcome outcome;
    char *detail;
};

struct checklist {
    char *host, *target;
    enum check_outcome outcome;
    uint64_t rank;
    LIST(struct check_line *) lines;
    struct requirement_list requirements;
    struct profile_list profiles;
    struct text_list measurements;

    bool expect_mount, unfinished, syncs_reach_storage;
    struct mount *mount;
    struct mount_trials trials;
};

extern const struct schema checklist_schema, check_line_schema;

// Adds a line and returns it.
struct check_line *checklist_add(struct checklist *checklist, enum check_group group,
                                 const char *name, enum check_outcome outcome, const char *detail,
                                 ...) PRINTF_LIKE(5);

// How many lines have that outcome.
size_t checklist_count(const struct checklist *checklist, enum check_outcome outcome);

// Its first measurement of that test, or NULL.
const struct measurement *checklist_measurement(const struct checklist *checklist,
                                                const struct result *result, enum test test);
