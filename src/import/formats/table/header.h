// The header of a table of runs: whether a line is one, and what its columns hold.
#pragma once

#include "import/entry.h"

#define LONGEST_HEADER 8192

struct table_column {
    char *label; // NULL if the table lacks this quantity
    size_t position;
    struct label_meaning meaning;
    struct notation notation;
    bool unit_follows; // in a column of its own
    bool beside_date;  // so that 10:30 in it is a time of day
};

// Text keeps its characters; what is matched or parsed gets plain ones for full-width forms.
void header_make_plain(char *text);

bool header_gives_a_rate(const struct table_column *columns);

// Fills the columns, and returns how many were known. *unknown is the first label that was not, and
// *twin one that repeats a quantity.
size_t header_read_labels(struct table_column *columns, const struct text_list *cells,
                          char **unknown, char **twin);

// A cheap test that spares most lines of a long log the search for labels.
bool header_is_possible(const char *line);

// A short label in every cell: the header of a table about something else.
bool header_is_foreign(const struct text_list *cells);
