#include "jobs/fio/options.h"

#include "base/numeral.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define MAX_NESTING 32
#define MAX_NUMBER 0x1p62

struct expression {
    const char *at;
    double kb_base;     // 0 for a time
    double plain_worth; // of a number without a unit, in what units are converted to
    unsigned depth;
};

static void skip_spaces(struct expression *expression)
{
    expression->at += strspn(expression->at, " \t");
}

static bool take(struct expression *expression, const char *word)
{
    skip_spaces(expression);
    const bool there = text_starts(expression->at, word);
    expression->at += there ? strlen(word) : 0;
    return there;
}

static double worth_of_size_unit(const char *unit, double kb_base)
{
    const int power = prefix_power(*unit);
    const bool with_i = power && tolower((unsigned char)unit[1]) == 'i';
    const char *rest = unit + (power > 0) + with_i;
    if (*rest && !text_is_any(rest, "b"))
        return NAN;
    return pow(with_i == (kb_base == 1000) ? 1024 : 1000, power);
}

static double worth_of_time_unit(const char *unit)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"us|usec", 1e-6}, {"ms|msec", 1e-3}, {"s|sec", 1},
                 {"m", 60},         {"h", 3600},       {"d", 86400}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_is_any(unit, units[i].names))
            return units[i].seconds;
    return NAN;
}

static double read_literal(struct expression *expression)
{
    struct numeral numeral;
    double value;
    if (strncasecmp(expression->at, "0x", 2) == 0 && isxdigit((unsigned char)expression->at[2])) {
        char *end;
        value = (double)strtoull(expression->at, &end, 16);
        expression->at = end;
    } else if (numeral_read(expression->at, NUMERAL_TYPED, &numeral)) {
        value = (double)numeral.with_point;
        expression->at = numeral.end;
    } else {
        return NAN;
    }
    size_t length = 0;
    while (isalpha((unsigned char)expression->at[length]))
        length++;
    char *unit = text_copy_part(expression->at, length);
    expression->at += length;
    if (length)
        value *= expression->kb_base > 0 ? worth_of_size_unit(unit, expression->kb_base)
                                         : worth_of_time_unit(unit) / expression->plain_worth;
    free(unit);
    return value;
}

static double read_sum(struct expression *expression);

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_NESTING

static double read_operand(struct expression *expression)
{
    if (take(expression, "$pagesize"))
        return getpagesize();
    if (take(expression, "$mb_memory"))
        return floor((double)sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB);
    if (take(expression, "$ncpus"))
        return (double)sysconf(_SC_NPROCESSORS_ONLN);
    if (!take(expression, "("))
        return read_literal(expression);
    const double value = read_sum(expression);
    return take(expression, ")") ? value : NAN;
}

static double read_power(struct expression *expression)
{
    if (expression->depth == MAX_NESTING)
        return NAN;
    expression->depth++;
    double value = take(expression, "-") ? -read_power(expression) : read_operand(expression);
    if (take(expression, "^")) {
        const double exponent = read_power(expression);
        value = isnan(value + exponent) ? NAN : pow(value, exponent);
    }
    expression->depth--;
    return value;
}

static double read_product(struct expression *expression)
{
    for (double value = read_power(expression);;) {
        if (take(expression, "*"))
            value *= read_power(expression);
        else if (take(expression, "/"))
            value /= read_power(expression);
        else if (take(expression, "%"))
            value = fmod(value, read_power(expression));
        else
            return value;
    }
}

static double read_sum(struct expression *expression)
{
    for (double value = read_product(expression);;) {
        if (take(expression, "+"))
            value += read_product(expression);
        else if (take(expression, "-"))
            value -= read_product(expression);
        else
            return value;
    }
}

// NOLINTEND(misc-no-recursion)

// fio stops at a point or an operator that it does not expect, and so reads 1.5g as 1 byte. Such a
// job would mean one thing there and another here.
static double evaluate(struct expression expression)
{
    const bool computed = *expression.at == '(' || strchr(expression.at, '$');
    if (!computed && strchr(expression.at, '.'))
        return NAN;
    const double value = computed ? read_sum(&expression) : read_literal(&expression);
    skip_spaces(&expression);
    return *expression.at || !(value >= 0 && value < MAX_NUMBER) ? NAN : value;
}

int fio_read_number(const char *text, uint64_t kb_base, uint64_t *number, struct error *error)
{
    const double value = evaluate((struct expression){text, (double)kb_base});
    if (isnan(value))
        return REFUSE(error,
                      "'%s' is not a number as fio reads them. Write a whole number such as 4096, "
                      "4k or 1536m, or arithmetic in parentheses.",
                      text);
    *number = (uint64_t)value;
    return 0;
}

int fio_read_time(const char *text, double *seconds, struct error *error)
{
    const double plain_worth = *text == '(' ? 1e-6 : 1;
    *seconds = evaluate((struct expression){text, 0, plain_worth}) * plain_worth;
    if (!(*seconds <= 1e7))
        return REFUSE(error,
                      "'%s' is not a time as fio reads them, up to 115 days. Write a whole number "
                      "such as 60, 60s, 500ms or 2m.",
                      text);
    return 0;
}
