// Makes results fit to post: host names, addresses, paths and command lines become aliases.
#pragma once

#include "model/result.h"

// One value has one alias in all of the results, in fields and in sentences alike.
void redact_results(struct result *const *results, size_t count);
