// The files that `compare` and `report` read.
#pragma once

#include "cli/command.h"
#include "model/result_files.h"

// Refuses to read standard input twice, or to save a result or a page over one of the inputs.
int inputs_check(const struct words *paths, const struct output_options *output,
                 struct error *error);
// The second of those checks, for a file that `option` names. It may be NULL.
int inputs_check_spared(const struct words *paths, const char *option, const char *file,
                        struct error *error);

// A directory stands for the files in it, in order of name. Free `loaded` whatever this returns.
int inputs_load(const struct words *paths, struct result_files *loaded, struct error *error);
