// Makes results fit to post: host names, addresses, paths and command lines become aliases.
#pragma once

#include "model/result.h"

// One value has one alias in all of the results, in fields and in sentences alike.
void redact_results(struct result *const *results, size_t count);

// One step of that. Some of our sentences pass on another program's words, in which a name could
// take any form. This replaces those words whole, but for a message of the C library among them.
void redact_foreign_words(struct result *result);
