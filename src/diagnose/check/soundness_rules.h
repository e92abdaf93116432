// What the rules of `check` share.
#pragma once

#include "diagnose/check/check.h"

struct examination {
    struct checklist *checklist;
    const struct mount *mount;
    const struct mount_trials *trials;
    const struct machine *machine;
    struct result *result;
    enum check_group group;
    const char *name; // of the line that the rule adds
};

struct soundness_rule {
    enum check_group group;
    const char *name;
    void (*judge)(const struct examination *exam);
};

void soundness_apply(const struct soundness_rule *rules, size_t count, struct checklist *checklist,
                     const struct machine *machine, struct result *result);

#define ADD_LINE(exam, outcome, ...)                                                               \
    checklist_add((exam)->checklist, (exam)->group, (exam)->name, outcome, __VA_ARGS__)

// Adds the finding that goes with a warning or a failed line. The message follows the directory.
void soundness_note(const struct examination *exam, const struct check_line *line, const char *id,
                    const char *advice, const char *message, ...) PRINTF_LIKE(5);

// The first of the options, which end with NULL, that the mount has; or NULL.
const char *soundness_option(const struct mount *mount, const char *const *options);

void soundness_judge_flush(const struct examination *exam);
