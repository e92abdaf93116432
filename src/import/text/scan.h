// Picks words and numbers out of a line of another tool's output. Every function here takes NULL
// for a position and finds nothing there, so that calls can be chained.
#pragma once

#include "base/numeral.h"
#include "base/text.h"
#include "base/units.h"

// A number as it was printed.
struct figure {
    double value;
    double step; // the worth of its last digit
};

const char *scan_spaces(const char *at);
// Past `word` if it comes next, after any spaces.
const char *scan_word(const char *at, const char *word);
// Past the first `marker`.
const char *scan_past(const char *at, const char *marker);

// Past the number that comes next, after any spaces. A point or a comma is its decimal mark.
const char *scan_figure(const char *at, struct figure *figure);
// The same number alone, or NAN.
double scan_number(const char *at);
// The same for "4k" or "100M", whose letter is a power of `base`.
double scan_scaled(const char *at, double base);
// Past a time such as 47.3, 0m47.353s, 1:02:03.5 or "1 hour and 30 minutes".
const char *scan_clock(const char *at, double *seconds);

// A copy of what comes next, up to any of `stops`; NULL if that is nothing.
char *scan_copy(const char *at, const char *stops);

// Whether the text has a few words of ENOSPC, in any language that glibc speaks, or of EDQUOT.
bool scan_has_full_disk(const char *text);

// The nearest whole number, or 0 (absent) if it is unknown or out of range.
uint64_t setting_of(double figure);

// csv.c: one row of delimited text, which may not be NULL.

// For a row that holds no prose: a tab or a semicolon if it has one, or else a comma.
char csv_guess_delimiter(const char *row);

// Appends the row's cells, trimmed and unquoted. A space as the delimiter means a gap of two or
// more, and a bar means a wiki's table. Returns false if the row ends inside quotes.
bool csv_split(const char *row, char delimiter, struct text_list *cells);
