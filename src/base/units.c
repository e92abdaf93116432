#include "base/units.h"

#include "base/numeral.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define LARGEST_QUANTITY 0x1p60
#define LONGEST_SECONDS 1e9

struct scaled_number {
    long double number; // wide enough for any whole number of 64 bits
    char digits[32];    // the number as typed
    char unit[24];
};

static int split_quantity(const char *text, const char *example, struct scaled_number *quantity,
                          struct error *error)
{
    const char *start = text + strspn(text, " ");
    struct numeral numeral;
    if (!numeral_read(start, NUMERAL_TYPED, &numeral))
        return REFUSE(error, "cannot read '%s'. Write it like %s.", text, example);
    const size_t length = (size_t)(numeral.end - start);
    const char *unit = numeral.rest;
    if (start[length] == ',' && is_digit(start[length + 1]))
        return REFUSE(error,
                      "'%s' has a comma, which could be a decimal mark or a thousands separator. "
                      "Write %.*s.%s or %.*s%s.",
                      text, (int)length, start, start + length + 1, (int)length, start,
                      start + length + 1);
    if (length >= sizeof quantity->digits || strlen(unit) >= sizeof quantity->unit)
        return REFUSE(error, "cannot read '%s'. Write it like %s.", text, example);
    *quantity = (struct scaled_number){0};
    memcpy(quantity->digits, start, length);
    memcpy(quantity->unit, unit, strlen(unit));
    for (size_t end = strlen(unit); end > 0 && unit[end - 1] == ' '; end--)
        quantity->unit[end - 1] = '\0';
    quantity->number = numeral.with_point;
    return 0;
}

int prefix_power(char letter)
{
    static const char prefixes[] = "kmgtp";
    const char *found = letter ? strchr(prefixes, tolower((unsigned char)letter)) : NULL;
    return found ? (int)(found - prefixes) + 1 : 0;
}

static int take_prefix(const char **unit)
{
    const int power = prefix_power(**unit);
    *unit += power > 0;
    return power;
}

static int as_whole(const char *text, long double value, const char *things, uint64_t *whole,
                    struct error *error)
{
    if (value > LARGEST_QUANTITY)
        return REFUSE(error, "'%s' is too large.", text);
    if (fabsl(value - roundl(value)) > 1e-4 || (value > 0 && value < 0.5))
        return REFUSE(error, "'%s' is %.2Lf, not a whole number%s. Write %.0Lf.", text, value,
                      things, MAX(roundl(value), 1));
    *whole = (uint64_t)roundl(value);
    return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    static const char example[] = "512, 4k, 1MiB or 100MB";
    struct scaled_number quantity;
    if (split_quantity(text, example, &quantity, error) < 0)
        return -1;
    const char *unit = quantity.unit;
    const int power = take_prefix(&unit);
    const bool decimal = text_is_any(unit, "b|byte|bytes");
    if (!decimal && !text_is_any(unit, power ? "|i|ib" : ""))
        return REFUSE(error, "'%s' is not a size. Write it like %s.", text, example);
    const long double value = quantity.number * pow(decimal ? 1000 : 1024, power);
    // 4.7G is a fair size although it is not a whole number of bytes; 0.3k is a slip.
    return as_whole(text, value >= MIB ? roundl(value) : value, " of bytes", bytes, error);
}

int parse_count(const char *text, uint64_t *count, struct error *error)
{
    struct scaled_number quantity;
    if (split_quantity(text, "8 or 10000", &quantity, error) < 0)
        return -1;
    const char *unit = quantity.unit;
    const int power = take_prefix(&unit);
    if (*unit)
        return REFUSE(error, "'%s' is not a whole number. Write it like 8 or 10000.", text);
    return as_whole(text, quantity.number * pow(1000, power), "", count, error);
}

double seconds_in(const char *unit)
{
    static const struct {
        const char *words;
        double seconds;
    } units[] = {
        {"ns|nsec|nanos|nanosecond|nanoseconds", 1e-9},
        {"us|usec|usecs|µs|μs|micros|microsecond|microseconds", 1e-6},
        {"ms|msec|msecs|millis|millisecond|milliseconds", 1e-3},
        {"|s|sec|secs|second|seconds", 1},
        {"m|min|mins|minute|minutes", 60},
        {"h|hr|hrs|hour|hours", 3600},
        {"d|day|days", 86400},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_is_any(unit, units[i].words))
            return units[i].seconds;
    return 0;
}

// Several parts may follow each other, the largest first: `time` prints 2m56.656s.
int parse_duration(const char *text, double *seconds, struct error *error)
{
    static const char example[] = "500ms, 10s, 5m or 2h";
    double total = 0;
    double larger = INFINITY;
    for (const char *part = text; part;) {
        struct scaled_number quantity;
        if (split_quantity(part, example, &quantity, error) < 0)
            return -1;
        size_t length = strcspn(quantity.unit, DIGITS);
        const bool first = part == text;
        part = strpbrk(part + strspn(part, " ") + strlen(quantity.digits), DIGITS);
        while (length > 0 && quantity.unit[length - 1] == ' ')
            length--;
        quantity.unit[length] = '\0';
        const double worth = seconds_in(quantity.unit);
        if (worth == 0 || worth >= larger || (length == 0 && !(first && !part)))
            return REFUSE(error, "'%s' is not a time. Write it like %s.", text, example);
        total += (double)quantity.number * worth;
        larger = worth;
    }
    *seconds = total;
    return total > LONGEST_SECONDS ? REFUSE(error, "'%s' is too long.", text) : 0;
}

int parse_percent(const char *text, double *share, struct error *error)
{
    struct scaled_number quantity;
    if (split_quantity(text, "5%", &quantity, error) < 0)
        return -1;
    if (!text_is_any(quantity.unit, "|%"))
        return REFUSE(error, "'%s' is not a percentage. Write it like 5%%.", text);
    *share = (double)quantity.number / 100;
    return 0;
}

// What follows the prefix. Only "B/s" is always bytes, and only "bps" always bits.
static bool means_bytes(const char *unit, bool binary)
{
    return text_is_any(unit, "byte/s|bytes/s|byte/sec|bytes/sec") ||
           (text_is_any(unit, "b/s|b/sec") && (unit[0] == 'B' || (binary && unit[-2] >= 'a')));
}

static bool means_bits(const char *unit)
{
    return text_is_any(unit, "bit/s|bits/s|bit/sec|bits/sec|bit") || strcmp(unit, "bps") == 0;
}

int parse_rate(const char *text, struct rate *rate, struct error *error)
{
    static const char example[] = "100MB/s, 95MiB/s, 1Gbit/s, 2000/s or 50%";
    struct scaled_number quantity;
    if (split_quantity(text, example, &quantity, error) < 0)
        return -1;
    const char *unit = quantity.unit;
    const int power = text_is_any(unit, "pps") ? 0 : take_prefix(&unit);
    const bool binary = power && text_is_any(unit, "ib/s|ib/sec|ibit/s|ibps");
    unit += binary;
    unit += strspn(unit, " ");
    const double value = (double)quantity.number * pow(binary ? 1024 : 1000, power);
    if (value > LARGEST_QUANTITY)
        return REFUSE(error, "'%s' is too large.", text);

    if (!power && text_equal(unit, "%"))
        *rate = (struct rate){RATE_SHARE, value / 100};
    else if (text_is_any(unit, "/s|/sec|iops|ops|ops/s|op/s|req/s|rps|pps"))
        *rate = (struct rate){RATE_OPERATIONS, value};
    else if (means_bytes(unit, binary))
        *rate = (struct rate){RATE_BYTES, value};
    else if (means_bits(unit))
        *rate = (struct rate){RATE_BITS, value / 8};
    else if (text_is_any(unit, "b/s|b/sec|bps|b") || (power && !*unit)) {
        const char *prefix = (const char *const[]){"", "k", "M", "G", "T", "P"}[power];
        return REFUSE(
            error, "'%s' could mean bytes or bits. Write %s%s%sB/s (%s) or %s%s%sbit/s (%s).", text,
            quantity.digits, prefix, binary ? "i" : "", format_byte_rate(value).text,
            quantity.digits, prefix, binary ? "i" : "", format_byte_rate(value / 8).text);
    } else {
        return REFUSE(error, "'%s' is not a rate. Write it like %s.", text, example);
    }
    return 0;
}
