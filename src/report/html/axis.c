#include "report/html/axis.h"

#include "base/numeral.h"
#include "report/page.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define LARGEST 1e24
#define SMALLEST 1e-12
#define WANTED_STEPS 5
#define MAX_LOG_STEPS 7
#define SLACK 1e-9
#define DAY_SECONDS 86400.0

static double stretched(const struct axis *axis, double value)
{
    switch (axis->spacing) {
    case SPACING_DECADES:
        return log10(value);
    case SPACING_DOUBLINGS:
        return log2(value);
    case SPACING_NINES:
        return -log10(1 - value);
    default:
        return value;
    }
}

static double unstretched(const struct axis *axis, double position)
{
    switch (axis->spacing) {
    case SPACING_DECADES:
        return pow(10, position);
    case SPACING_DOUBLINGS:
        return exp2(position);
    case SPACING_NINES:
        return 1 - pow(10, -position);
    default:
        return position;
    }
}

bool axis_can_show(const struct axis *axis, double value)
{
    if (axis->spacing == SPACING_NINES)
        return value >= 0 && value < 1 - SMALLEST;
    return fabs(value) < LARGEST && (axis->spacing == SPACING_LINEAR || value > SMALLEST);
}

void axis_include(struct axis *axis, double value)
{
    if (!axis_can_show(axis, value))
        return;
    axis->low = axis->has_values ? fmin(axis->low, value) : value;
    axis->high = axis->has_values ? fmax(axis->high, value) : value;
    axis->has_values = true;
}

static double round_step(enum quantity quantity, double least)
{
    static const double clock_steps[] = {15,   30,   60,   120,   300,   600,   900,
                                         1800, 3600, 7200, 10800, 21600, 43200, 86400};
    if (quantity == QUANTITY_SECONDS && least > 10)
        for (size_t i = 0; i < COUNT_OF(clock_steps); i++)
            if (clock_steps[i] >= least)
                return clock_steps[i];
    const double shown_per_held = quantity == QUANTITY_BIT_RATE ? 8 : 1;
    const double shown = least * shown_per_held * (1 - SLACK);
    const double decade = pow(10, floor(log10(shown)));
    const double leading = shown / decade;
    return decade * (leading <= 2 ? 2 : leading <= 5 ? 5 : 10) / shown_per_held;
}

static void mark_every(struct axis *axis, double step)
{
    const double first = floor(stretched(axis, axis->low) / step + SLACK);
    const double end = stretched(axis, axis->high) / step;
    const double last = fmax(axis->tight ? floor(end + SLACK) : ceil(end - SLACK), first + 1);
    for (size_t i = 0; i < MAX_TICKS && first + (double)i <= last; i++)
        axis->ticks[axis->tick_count++] = unstretched(axis, (first + (double)i) * step);
}

// 1, 2, 5, 10, 20..., for a range too short for whole decades.
static void mark_thirds_of_decades(struct axis *axis)
{
    static const double leading[] = {1, 2, 5};
    const double decade = pow(10, floor(log10(axis->low)));
    for (size_t i = 0; axis->tick_count < MAX_TICKS; i++) {
        const size_t decades_up = i / COUNT_OF(leading);
        const double tick = decade * leading[i % COUNT_OF(leading)] * pow(10, (double)decades_up);
        if (tick <= axis->low * (1 + SLACK))
            axis->tick_count = 0;
        axis->ticks[axis->tick_count++] = tick;
        if (tick >= axis->high && axis->tick_count > 1)
            break;
    }
}

static bool is_clock(const struct axis *axis)
{
    return axis->utc_start > 0 && axis->low >= 0 && axis->utc_start + axis->high < LATEST_MOMENT;
}

// At round times of day, which seldom fall on the ends.
static void mark_clock(struct axis *axis)
{
    const double step = ceil(round_step(QUANTITY_SECONDS, axis->high / WANTED_STEPS));
    const double first = ceil(axis->utc_start / step) * step - axis->utc_start;
    for (size_t i = 0; i < MAX_TICKS && first + (double)i * step <= axis->high; i++)
        axis->ticks[axis->tick_count++] = first + (double)i * step;
}

static struct label format_clock(const struct axis *axis, double value, bool tick)
{
    const time_t moment = (time_t)(axis->utc_start + value + (tick ? 0.5 : 0));
    const double step = tick && axis->tick_count > 1 ? axis->ticks[1] - axis->ticks[0] : 0;
    struct tm utc;
    gmtime_r(&moment, &utc);
    struct label label = {""};
    size_t length = 0;
    if (axis->high > DAY_SECONDS)
        length = strftime(label.text, sizeof label.text, "%m-%d ", &utc);
    strftime(label.text + length, sizeof label.text - length, step >= 60 ? "%H:%M" : "%T", &utc);
    return label;
}

void axis_finish(struct axis *axis)
{
    if (axis->spacing == SPACING_LINEAR) {
        axis_include(axis, 0);
        if (axis->high - axis->low < SMALLEST)
            axis->high = 1;
    } else if (!axis->has_values) {
        axis_include(axis, 0.5);
    }
    if (is_clock(axis)) {
        mark_clock(axis);
        return;
    }
    const double span = stretched(axis, axis->high) - stretched(axis, axis->low);
    if (axis->spacing == SPACING_LINEAR && axis->quantity == QUANTITY_SHARE && span == 1)
        mark_every(axis, 0.25);
    else if (axis->spacing == SPACING_LINEAR)
        mark_every(axis, round_step(axis->quantity, span / WANTED_STEPS));
    else if (axis->spacing == SPACING_DECADES && span < 1.7)
        mark_thirds_of_decades(axis);
    else
        mark_every(axis, fmax(1, ceil(span / MAX_LOG_STEPS)));
    axis->low = axis->ticks[0];
    axis->high = fmax(axis->high, axis->ticks[axis->tick_count - 1]);
}

double axis_percent(const struct axis *axis, double value)
{
    const double low = stretched(axis, axis->low);
    const double percent =
        (stretched(axis, value) - low) / (stretched(axis, axis->high) - low) * 100;
    return fmin(fmax(percent, 0), 100);
}

double axis_value_at(const struct axis *axis, double percent)
{
    const double low = stretched(axis, axis->low);
    return unstretched(axis, low + (stretched(axis, axis->high) - low) * percent / 100);
}

struct label axis_format(const struct axis *axis, double value)
{
    if (is_clock(axis))
        return format_clock(axis, value, false);
    if (axis->spacing == SPACING_DOUBLINGS && !axis->quantity && value >= 100)
        return format_number(value);
    if (axis->spacing != SPACING_NINES)
        return format_quantity(axis->quantity, value);
    struct label label;
    snprintf(label.text, sizeof label.text, "p%.8g", value * 100);
    return label;
}

struct label axis_tick_label(const struct axis *axis, size_t tick)
{
    if (is_clock(axis))
        return format_clock(axis, axis->ticks[tick], true);
    if (axis->ticks[tick] == 0 && axis->spacing == SPACING_LINEAR)
        return (struct label){"0"};
    struct label label = axis_format(axis, axis->ticks[tick]);
    char *point = strchr(label.text, '.');
    if (!point)
        return label;
    char *unit = point + 1 + strspn(point + 1, DIGITS);
    char *end = unit;
    while (end[-1] == '0')
        end--;
    memmove(end - (end == point + 1), unit, strlen(unit) + 1);
    return label;
}

const char *axis_tick_class(const struct axis *axis, size_t tick)
{
    size_t zero = 0;
    while (zero < axis->tick_count && axis->ticks[zero] < 0)
        zero++;
    return axis->tick_count > 4 && tick % 2 != zero % 2 ? "minor" : "major";
}
