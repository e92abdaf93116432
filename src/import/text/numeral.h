// Numbers as people and spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 1'234.5.
#pragma once

#include <stdbool.h>

struct numeral {
    double with_point, with_comma; // its value under each decimal mark; NAN where that cannot be
    const char *rest;              // what follows it, after any spaces
};

// False if no number starts the text.
bool numeral_read(const char *text, struct numeral *numeral);

// The decimal mark that the numeral proves, or 0 if it would fit both.
char numeral_mark(const struct numeral *numeral);
