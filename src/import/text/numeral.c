#include "import/text/numeral.h"

#include "import/text/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NUMERAL 48

// The value if `mark` is the decimal mark, and all else separates groups of digits. The last group
// has three digits; those before it three, or two as in India.
static double value_with(const char *text, size_t length, size_t exponent_length, char mark)
{
    char plain[LONGEST_NUMERAL + 1];
    size_t used = 0;
    size_t group = 0;
    size_t groups = 0;
    size_t i = 0;
    for (; i < length && text[i] != mark; i++) {
        if (is_digit(text[i])) {
            plain[used++] = text[i];
            group++;
        } else if (group == 0 || group > 3 || text[0] == '0' || (groups++ > 0 && group < 2)) {
            return NAN;
        } else {
            group = 0;
        }
    }
    if (groups > 0 && (group != 3 || exponent_length > 0))
        return NAN;
    if (i < length) {
        if (i + 1 + strspn(text + i + 1, DIGITS) != length)
            return NAN;
        plain[used++] = '.';
        i++;
    }
    memcpy(plain + used, text + i, length + exponent_length - i);
    plain[used + length + exponent_length - i] = '\0';
    return strtod(plain, NULL);
}

bool numeral_read(const char *text, struct numeral *numeral)
{
    size_t length = 0;
    for (;; length++) {
        const char *at = text + length;
        const bool marks = (*at == '.' || *at == ',') && is_digit(at[1]);
        const bool groups =
            length > 0 && (*at == ' ' || *at == '\'' || *at == '_') && strspn(at + 1, DIGITS) == 3;
        if (!is_digit(*at) && !marks && !groups)
            break;
    }
    size_t exponent = 0;
    if (text[length] == 'e' || text[length] == 'E') {
        const size_t sign = text[length + 1] == '+' || text[length + 1] == '-';
        const size_t digits = strspn(text + length + 1 + sign, DIGITS);
        exponent = digits ? 1 + sign + digits : 0;
    }
    if (length == 0 || length + exponent > LONGEST_NUMERAL)
        return false;
    numeral->with_point = value_with(text, length, exponent, '.');
    numeral->with_comma = value_with(text, length, exponent, ',');
    numeral->rest = scan_spaces(text + length + exponent);
    return !isnan(numeral->with_point) || !isnan(numeral->with_comma);
}

char numeral_mark(const struct numeral *numeral)
{
    if (isnan(numeral->with_point))
        return ',';
    return isnan(numeral->with_comma) ? '.' : '\0';
}
