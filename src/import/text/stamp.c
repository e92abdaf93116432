#include "import/text/stamp.h"

#include "base/alloc.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <string.h>

// In a pattern, 9 is any digit and a is any letter.
static const char *const dates[] = {"9999-99-99T", "9999-99-99 ", "9999/99/99 ", "aaa 99 ",
                                    "aaa  9 "};
static const char *const zones[] = {"Z", "+99:99", "-99:99", "+9999", "-9999", " +9999", " -9999"};

static const char *past_pattern(const char *at, const char *pattern)
{
    for (; *pattern; pattern++, at++) {
        const bool fits = *pattern == '9'   ? is_digit(*at)
                          : *pattern == 'a' ? isalpha((unsigned char)*at) != 0
                                            : *at == *pattern;
        if (!fits)
            return NULL;
    }
    return at;
}

static const char *past_optional(const char *at, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *end = past_pattern(at, patterns[i]);
        if (end)
            return end;
    }
    return at;
}

// Syslog's "host program[812]: ".
static const char *past_optional_sender(const char *at)
{
    const char *host_end = at + strcspn(at, " \n");
    if (host_end == at || *host_end != ' ')
        return at;
    const char *pid = past_pattern(host_end + 1 + strcspn(host_end + 1, " \n["), "[9");
    const char *end = pid ? past_pattern(pid + strspn(pid, DIGITS), "]: ") : NULL;
    return end ? end : at;
}

const char *stamp_skip(const char *line)
{
    const char *at = line + strspn(line, " \t");
    const bool bracketed = *at == '[';
    at = past_pattern(past_optional(at + bracketed, dates, COUNT_OF(dates)), "99:99:99");
    if (!at)
        return line;
    if ((*at == '.' || *at == ',') && is_digit(at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    at = past_pattern(past_optional(at, zones, COUNT_OF(zones)), bracketed ? "] " : " ");
    return at ? past_optional_sender(at) : line;
}
