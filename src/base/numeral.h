// The one reader of numbers: as users type them, as tools print them, and as spreadsheets save
// them.
#pragma once

#include <stdbool.h>

#define DIGITS "0123456789"

enum numeral_style {
    NUMERAL_TYPED,   // 1234.5
    NUMERAL_PRINTED, // also 1234,5, 1,234,567.5 and 2.008e-05
    NUMERAL_WRITTEN, // also 1,234, 1.234,5, 1 234,5, 1'234.5 and 2E6
};

struct numeral {
    // Its value under each decimal mark, or NAN where that cannot be. Any 64-bit number is exact.
    long double with_point, with_comma;
    double step;      // the worth of its last digit, if a lone mark is the decimal one
    const char *end;  // what follows it
    const char *rest; // the same, after any spaces
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// False if no number starts the text.
bool numeral_read(const char *text, enum numeral_style style, struct numeral *numeral);

// The decimal mark that the numeral proves, or 0 if it would fit both.
char numeral_mark(const struct numeral *numeral);
