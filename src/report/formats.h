// The formats in which results are written. Prometheus has a header of its own.
#pragma once

#include "model/result.h"

#include <stdio.h>

typedef void report_writer(FILE *stream, const struct result *const *results, size_t count);

// As their commands printed them. Several results each get a heading.
void text_write(FILE *stream, const struct result *const *results, size_t count);

// In the dialect with tables that GitHub, GitLab and most wikis read.
void markdown_write(FILE *stream, const struct result *const *results, size_t count);

// One file, which needs nothing else to open.
void html_write(FILE *stream, const struct result *const *results, size_t count);

// A row for each measurement, and a column for each of its fields.
#define CSV_FIRST_COLUMNS "result,command,started"
void csv_write(FILE *stream, const struct result *const *results, size_t count);
