// The formatting half of units.h.
#include "base/units.h"

#include "base/alloc.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct label unknown = {"-"};

struct label format_number(double value)
{
    struct label label = unknown;
    const double size = fabs(value);
    if (!isfinite(value))
        return label;
    if (size >= 1e15 || (size < 1e-4 && size > 0))
        snprintf(label.text, sizeof label.text, "%.2e", value);
    else if (size >= 99.95 || size == 0)
        snprintf(label.text, sizeof label.text, "%.0f", value + 0.0);
    else
        snprintf(label.text, sizeof label.text, "%#.3g", value);
    return label;
}

struct label format_whole(double value)
{
    struct label label = unknown;
    if (fabs(value) < 1e15)
        snprintf(label.text, sizeof label.text, "%.0f", value + 0.0);
    return label;
}

static struct label without_trailing_zeros(struct label number)
{
    if (!strchr(number.text, '.') || strchr(number.text, 'e'))
        return number;
    char *last = number.text + strlen(number.text) - 1;
    while (*last == '0')
        *last-- = '\0';
    if (*last == '.')
        *last = '\0';
    return number;
}

static struct label with_unit(struct label number, const char *unit)
{
    if (strcmp(number.text, unknown.text) != 0)
        strncat(number.text, unit, sizeof number.text - strlen(number.text) - 1);
    return number;
}

// Divides until the value has at most three whole digits, and returns how often.
static size_t scale(double *value, double base, size_t most)
{
    size_t power = 0;
    for (; power < most && fabs(*value) >= base - 0.5; power++)
        *value /= base;
    return power;
}

// Measured rates keep their zeros, so that a column lines up and shows its precision.
static struct label measured(double value, const char *const units[5])
{
    const size_t power = scale(&value, 1000, 4);
    return with_unit(format_number(value), units[power]);
}

static struct label trimmed(double value, double base, const char *const *units, size_t count)
{
    const size_t power = scale(&value, base, count - 1);
    return with_unit(without_trailing_zeros(format_number(value)), units[power]);
}

struct label format_count(double count)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    return fabs(count) < 999.5 ? trimmed(count, 1000, units, 1) : measured(count, units);
}

struct label format_size(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    return trimmed(bytes, 1024, units, COUNT_OF(units));
}

struct label format_bytes(double bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB", " PB"};
    return trimmed(bytes, 1000, units, COUNT_OF(units));
}

struct label format_byte_rate(double bytes_per_second)
{
    static const char *const units[] = {" B/s", " kB/s", " MB/s", " GB/s", " TB/s"};
    return measured(bytes_per_second, units);
}

struct label format_bit_rate(double bytes_per_second)
{
    static const char *const units[] = {" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s"};
    return measured(bytes_per_second * 8, units);
}

struct label format_iops(double ops_per_second)
{
    return with_unit(format_count(ops_per_second), " IOPS");
}

struct label format_per_second(double ops_per_second)
{
    return with_unit(format_count(ops_per_second), "/s");
}

struct label format_ns(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return trimmed(ns, 1000, units, COUNT_OF(units));
}

struct label format_seconds(double seconds)
{
    if (seconds == 0)
        return (struct label){"0 s"};
    if (!(seconds >= 119.5 && seconds < 1e12))
        return format_ns(seconds * 1e9);
    const bool hours = seconds >= 3599.5;
    const long long small = llround(hours ? seconds / 60 : seconds);
    struct label label;
    const int used =
        snprintf(label.text, sizeof label.text, "%lld %s", small / 60, hours ? "h" : "min");
    if (small % 60)
        snprintf(label.text + used, sizeof label.text - (size_t)used, " %lld %s", small % 60,
                 hours ? "min" : "s");
    return label;
}

struct label format_percent(double share)
{
    const double percent = share * 100;
    double steps = 1;
    if (fabs(percent) < 9.95)
        steps = fabs(percent) < 0.095 ? 100 : 10;
    return with_unit(without_trailing_zeros(format_number(round(percent * steps) / steps)), "%");
}
