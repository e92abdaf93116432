// Everything that reaches the user: errors, progress, and the result in the forms asked for.
#pragma once

#include "cli/command.h"
#include "report/formats.h"

// One line on standard error, with control characters made harmless.
void output_complain(const char *format, ...) PRINTF_LIKE(1);

// Checks that the files asked for can be saved, and turns on progress if anyone is watching.
int output_prepare(const struct output_options *options, struct error *error);

// The flag that names each file.
extern const char *const output_flags[OUTPUT_FILES];

// The first of the files that were asked for, or NULL.
const char *output_any_file(const struct output_options *options);

// Writes a report in memory, and then saves it at a stroke.
int output_save_report(const char *path, report_writer *write, const struct result *const *results,
                       size_t count, struct error *error);

// Saves each of those files.
int output_save(const struct output_options *options, const struct result *result,
                struct error *error);

// Prints the JSON or the tables.
void output_print(const struct output_options *options, const struct result *result);
