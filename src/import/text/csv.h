// One row of delimited text.
#pragma once

#include "base/alloc.h"

// For a row that holds no prose: a tab or a semicolon if it has one, or else a comma.
char csv_guess_delimiter(const char *row);

// Appends the row's cells, trimmed and unquoted. A space as the delimiter means a gap of two or
// more, and a bar means a wiki's table. Returns false if the row ends inside quotes.
bool csv_split(const char *row, char delimiter, struct text_list *cells);
