#include "import/text/paste.h"

#include "base/alloc.h"
#include "base/text.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_NUMBER 24
#define NO_BREAK_SPACE "\xc2\xa0"

const char *paste_skip_margin(const char *line)
{
    for (;;) {
        line += strspn(line, " \t>");
        if (*line == '&' && text_starts(line, "&gt;"))
            line += strlen("&gt;");
        else if (*line == NO_BREAK_SPACE[0] && text_starts(line, NO_BREAK_SPACE))
            line += strlen(NO_BREAK_SPACE);
        else
            return line;
    }
}

void paste_clean(const char *line, char *clean)
{
    // No replacement is longer than what it replaces.
    static const struct {
        const char *from, *to;
    } swaps[] = {
        {NO_BREAK_SPACE, " "},  {"\xe2\x80\xaf", " "},  {"\xe2\x80\x89", " "}, // thin spaces
        {"\xe2\x80\x8b", ""},                                                  // zero width
        {"\xe2\x80\x9c", "\""}, {"\xe2\x80\x9d", "\""}, {"\xe2\x80\x98", "'"}, // curly quotes
        {"\xe2\x80\x99", "'"},  {"\xe2\x80\x93", "-"},                         // en dash
        {"\xef\xbb\xbf", ""},   {"&nbsp;", " "},        {"&amp;", "&"},        {"&lt;", "<"},
        {"&gt;", ">"},          {"&quot;", "\""},       {"<br>", ""},          {"<br/>", ""},
        {"<br />", ""},         {"<pre>", ""},          {"</pre>", ""},        {"<code>", ""},
        {"</code>", ""},
    };
    char *end = clean;
    for (const char *at = paste_skip_margin(line); *at;) {
        const size_t plain = strcspn(at, "\xc2\xe2\xef&<");
        end = mempcpy(end, at, plain);
        at += plain;
        size_t i = 0;
        while (*at && i < COUNT_OF(swaps) && !text_starts(at, swaps[i].from))
            i++;
        if (*at && i < COUNT_OF(swaps)) {
            end = stpcpy(end, swaps[i].to);
            at += strlen(swaps[i].from);
        } else if (*at) {
            *end++ = *at++;
        }
    }
    while (end > clean && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
}

bool paste_is_prose(const char *line)
{
    if (strchr("[(<.", *line) || text_starts(line, "…") || strstr(line, "] ") ||
        text_has_any(line, "snip|truncated|omitted|skipped"))
        return false;
    while (*line && !isalpha((unsigned char)*line) && (unsigned char)*line < 0x80)
        line++;
    return *line;
}

static bool is_rate_unit(const char *unit)
{
    static const char things[] = "b|ib|byte|bytes|ibyte|o|bit|bits|ibit|ops|op|obj|objects|req|"
                                 "reqs|requests|files|io";
    char amount[16];
    snprintf(amount, sizeof amount, "%.*s", (int)strcspn(unit, "/"), unit);
    const char *bare = amount + (prefix_power(*amount) > 0);
    const char *per = strchr(unit, '/');
    if (!per)
        return text_is_any(amount, "iops|tps|qps|rps|bps") || text_is_any(bare, "bps|iops");
    return text_is_any(per, "/s|/sec|/second") &&
           (text_is_any(amount, things) ||
            (bare > amount && (!*bare || text_is_any(bare, things))));
}

char *paste_find_rate(const char *line)
{
    if (!strchr(line, '/') && !strcasestr(line, "ps"))
        return NULL;
    for (const char *at = line; *(at += strcspn(at, DIGITS));) {
        const char *start = at;
        at += strspn(at, DIGITS ".,");
        const char *unit = scan_spaces(at + (prefix_power(*at) && at[1] == ' '));
        char word[16] = {0};
        for (size_t i = 0;
             i + 1 < sizeof word && (isalpha((unsigned char)unit[i]) || unit[i] == '/'); i++)
            word[i] = unit[i];
        if (start + strspn(start, "0.,") < at && at - start < LONGEST_NUMBER && is_rate_unit(word))
            return text_copy_part(start, (size_t)(unit - start) + strlen(word));
    }
    return NULL;
}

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

const char *paste_skip_stamp(const char *line)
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
