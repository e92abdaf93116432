#include "base/numeral.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NUMERAL 48

// The value if `mark` is the decimal mark, and all else separates groups of digits. The last group
// has three digits; those before it three, or two as in India.
static long double value_with(const char *text, size_t length, size_t exponent, char mark)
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
    if (groups > 0 && (group != 3 || exponent > 0))
        return NAN;
    if (i < length) {
        if (i + 1 + strspn(text + i + 1, DIGITS) != length)
            return NAN;
        plain[used++] = '.';
        i++;
    }
    memcpy(plain + used, text + i, length + exponent - i);
    plain[used + length + exponent - i] = '\0';
    return strtold(plain, NULL);
}

static size_t written_length(const char *text)
{
    for (const char *at = text;; at++) {
        const bool marks = (*at == '.' || *at == ',') && is_digit(at[1]);
        const bool groups =
            at > text && (*at == ' ' || *at == '\'' || *at == '_') && strspn(at + 1, DIGITS) == 3;
        if (!is_digit(*at) && !marks && !groups)
            return (size_t)(at - text);
    }
}

static size_t printed_length(const char *text)
{
    const char *at = text + strspn(text, DIGITS);
    if (at == text)
        return 0;
    // One comma is a decimal mark, so it takes two to group thousands.
    const char *grouped = at;
    while (at - text <= 3 && *text != '0' && *grouped == ',' && strspn(grouped + 1, DIGITS) == 3)
        grouped += strlen(",000");
    const bool has_groups = grouped > at + strlen(",000");
    if (has_groups)
        at = grouped;
    if ((*at == '.' || (*at == ',' && !has_groups)) && is_digit(at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    return (size_t)(at - text);
}

static size_t typed_length(const char *text)
{
    const size_t whole = strspn(text, DIGITS);
    const size_t decimals = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    return whole + decimals == 0 ? 0 : whole + (text[whole] == '.') + decimals;
}

static size_t exponent_length(const char *at, enum numeral_style style)
{
    if (style == NUMERAL_TYPED || (*at != 'e' && *at != 'E'))
        return 0;
    const size_t sign = at[1] == '+' || at[1] == '-';
    const size_t digits = strspn(at + 1 + sign, DIGITS);
    // Anything but printf's form, as in "3e8", is a word of a tool's output.
    const bool fits = style == NUMERAL_PRINTED ? sign && digits == 2 : digits > 0;
    return fits ? 1 + sign + digits : 0;
}

bool numeral_read(const char *text, enum numeral_style style, struct numeral *numeral)
{
    const size_t length = style == NUMERAL_TYPED     ? typed_length(text)
                          : style == NUMERAL_PRINTED ? printed_length(text)
                                                     : written_length(text);
    const size_t exponent = exponent_length(text + length, style);
    if (length == 0 || length + exponent > LONGEST_NUMERAL)
        return false;
    size_t mark = length;
    while (mark > 0 && is_digit(text[mark - 1]))
        mark--;
    numeral->with_point = value_with(text, length, exponent, '.');
    numeral->with_comma = mark ? value_with(text, length, exponent, ',') : numeral->with_point;
    const bool has_decimals =
        mark && !isnan(text[mark - 1] == ',' ? numeral->with_comma : numeral->with_point);
    numeral->step = pow(10, (exponent ? strtod(text + length + 1, NULL) : 0) -
                                (has_decimals ? (double)(length - mark) : 0));
    numeral->end = text + length + exponent;
    numeral->rest = numeral->end + strspn(numeral->end, " \t");
    return !isnan(numeral->with_point) || !isnan(numeral->with_comma);
}

char numeral_mark(const struct numeral *numeral)
{
    if (isnan(numeral->with_point))
        return ',';
    return isnan(numeral->with_comma) ? '.' : '\0';
}
