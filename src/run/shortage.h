// Findings for a run that ended for want of something on ioceil's side, which is no fault of what
// it was measuring.
#pragma once

#include "model/result.h"

// Adds `no-room` or `own-limit` if the error is of such a kind, and otherwise returns NULL.
struct finding *shortage_note(struct result *result, const char *subject, const char *activity,
                              const struct error *error);
