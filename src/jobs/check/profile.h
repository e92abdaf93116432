// Requirements as users write them: one at a time, or in a profile. docs/check.md has the form.
#pragma once

#include "model/requirement.h"

// Appends one, such as "commit.p99 block=8k <= 10ms".
int requirement_parse(const char *text, struct requirement_list *requirements, struct error *error);

// Appends a built-in profile, or else the one in that file, and its requirements.
int profile_load(const char *name, struct profile_list *profiles,
                 struct requirement_list *requirements, struct error *error);

// The same from a profile's text.
int profile_parse(const char *name, const char *text, struct profile_list *profiles,
                  struct requirement_list *requirements, struct error *error);

struct builtin_profile {
    const char *name, *text;
};

// Made from profiles/ by the build. Ends with an empty row.
extern const struct builtin_profile builtin_profiles[];
