// Chooses between io_uring and plain system calls.
#pragma once

#include "model/result.h"
#include "run/request.h"

extern const char *const engine_names[];

// Turns ENGINE_AUTO into one that works here, with an engine-fallback finding that says why and
// how to allow io_uring. An engine that the user named is obeyed or refused.
int engine_choose(enum engine *engine, struct result *result, struct error *error);

// Notes the optimisations (enum shortfall) that a run went without.
void engine_note_shortfalls(unsigned shortfalls, struct result *result);
