#include "import/text/pattern.h"

#include "import/text/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const slot_names[] = {
    [SLOT_BYTES] = "bytes",     [SLOT_OTHER_BYTES] = "other_bytes",
    [SLOT_BLOCK] = "block",     [SLOT_RATE] = "rate",
    [SLOT_SECONDS] = "seconds", [SLOT_MEAN] = "mean",
    [SLOT_P50] = "p50",         [SLOT_P90] = "p90",
    [SLOT_P99] = "p99",         [SLOT_MAX] = "max",
    [SLOT_OPS] = "ops",         [SLOT_OPS_RATE] = "ops_rate",
    [SLOT_PERCENT] = "percent", [SLOT_FACTOR] = "factor",
    [SLOT_CLIENTS] = "clients", [SLOT_THREADS] = "threads",
    [SLOT_NODES] = "nodes",     NULL,
};

struct captures captures_none(void)
{
    struct captures captures = {0};
    for (size_t i = 0; i < SLOT_COUNT; i++)
        captures.of[i] = NAN;
    return captures;
}

bool captures_add(struct captures *into, const struct captures *more)
{
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (!isnan(into->of[i]) && !isnan(more->of[i]))
            return false;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        into->of[i] = fmax(into->of[i], more->of[i]);
    if (more->name[0])
        memcpy(into->name, more->name, sizeof into->name);
    if (more->printed[0])
        memcpy(into->printed, more->printed, sizeof into->printed);
    return true;
}

// A space ends the number here: in "8,388,608 100%" it groups nothing.
static const char *scan_numeral(const char *at, struct numeral *numeral)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.*s", (int)strspn(at, DIGITS ".,'"), at);
    return is_digit(*at) && numeral_read(digits, NUMERAL_WRITTEN, numeral)
               ? at + (numeral->end - digits)
               : NULL;
}

// Past "1.5 GiB", "25.17M bytes", "11.9 MBytes" or "95 Mbit".
static const char *scan_size(const char *at, double base, double *bytes)
{
    struct numeral numeral;
    if (!(at = scan_numeral(at, &numeral)))
        return NULL;
    const char *unit = scan_spaces(at);
    const int power = prefix_power(*unit);
    unit += power > 0;
    const bool binary = power && *unit == 'i';
    unit += binary;
    if (power && scan_word(unit, "bytes"))
        unit = scan_spaces(unit);
    size_t length = 0;
    while (isalpha((unsigned char)unit[length]))
        length++;
    char word[8];
    snprintf(word, sizeof word, "%.*s", (int)length, unit);
    const bool bits = text_is_any(word, "bit|bits");
    const bool has_unit = bits || text_is_any(word, power ? "|b|byte|bytes" : "b|byte|bytes");
    // Bytes are whole, so 41,882 and 41.882 are thousands.
    *bytes = has_unit && power ? (double)fminl(numeral.with_point, numeral.with_comma) *
                                     pow(binary ? 1024 : base, power)
                               : (double)fmaxl(numeral.with_point, numeral.with_comma);
    *bytes /= bits ? 8 : 1;
    return has_unit ? unit + length : at;
}

static const char *scan_count(const char *at, double *count)
{
    struct numeral numeral;
    if (!(at = scan_numeral(at, &numeral)))
        return NULL;
    *count = (double)fminl(numeral.with_point, numeral.with_comma);
    if (at[0] != ' ' || !at[1] || !strchr("kMG", at[1]) || at[2] != ' ')
        return at;
    *count *= pow(1000, prefix_power(at[1]));
    return at + strlen(" k");
}

static const char *scan_slot(const char *at, int slot, double base, struct captures *captures)
{
    double ignored;
    double *value = slot < 0 ? &ignored : &captures->of[slot];
    if (slot < 0 || slot >= SLOT_OPS)
        return scan_count(at, value);
    if (slot >= SLOT_SECONDS)
        return scan_clock(at, value);
    const char *end = scan_size(at, base, value);
    if (slot != SLOT_RATE)
        return end;
    const char *per = scan_word(end, "/sec");
    if ((end = per ? per : scan_word(end, "/s")))
        snprintf(captures->printed, sizeof captures->printed, "%.*s", (int)(end - at), at);
    return end;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each ~ or {name} of the pattern
bool pattern_match(const char *pattern, const char *line, double base, struct captures *captures)
{
    while (*pattern && line) {
        const bool named = text_starts(pattern, "{name}");
        if (named || *pattern == '~') {
            pattern += named ? strlen("{name}") : 1;
            size_t length = named;
            const size_t longest = strlen(line);
            while (length <= longest && !pattern_match(pattern, line + length, base, captures))
                length++;
            if (named)
                snprintf(captures->name, sizeof captures->name, "%.*s", (int)length, line);
            return length <= longest;
        }
        if (*pattern == '{') {
            char name[16];
            const size_t length = strcspn(++pattern, "}");
            snprintf(name, sizeof name, "%.*s", (int)length, pattern);
            line = is_digit(*line) ? scan_slot(line, choice_named(slot_names, name), base, captures)
                                   : NULL;
            pattern += length;
        } else if (*pattern == ' ') {
            line = scan_spaces(line);
        } else {
            line = *line == *pattern ? line + 1 : NULL;
        }
        pattern++;
    }
    return line;
}
