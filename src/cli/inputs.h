// The files that a command reads.
#pragma once

#include "cli/command.h"
#include "model/result_files.h"

// Refuses to read standard input twice.
int inputs_check(const struct words *paths, struct error *error);

// Refuses to save a result or a page over any file that the command line names.
int inputs_check_outputs(const struct invocation *invocation, struct error *error);
// The same for files that only the command itself can find.
int inputs_check_all_spared(const struct words *paths, const struct output_options *output,
                            struct error *error);

// A directory stands for the files in it, in order of name. Free `loaded` whatever this returns.
int inputs_load(const struct words *paths, struct result_files *loaded, struct error *error);
// Refuses to save over a file that was found in a directory. `saved` is --save's, or NULL.
int inputs_check_loaded(const struct result_files *loaded, const struct output_options *output,
                        const char *saved, struct error *error);
// Takes the files that `other` has too out of `side`, but never its last.
void inputs_drop_shared(struct result_files *side, const struct result_files *other);
