// What dd's command line says about the figure that it printed.
#pragma once

#include "import/context.h"
#include "import/text/shell.h"

// The dd that printed run number `index` of the command, or NULL. One that was silenced prints
// none.
const struct shell_step *dd_step(const struct shell_line *command, size_t index);

// The most that its count and block size let it copy, or NAN.
double dd_max_bytes(const struct shell_step *step);

// Sets what the run measured, and raises the doubts that the command leaves. `cold` says that the
// page cache was dropped before it.
void dd_describe(struct import_context *import, const struct shell_line *command,
                 const struct shell_step *step, bool cold, struct measurement *run);

void dd_set_path(struct measurement *run, enum direction direction, const char *path);
