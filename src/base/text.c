#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

char *text_copy(const char *text)
{
    return text ? text_copy_part(text, strlen(text)) : NULL;
}

char *text_copy_part(const char *text, size_t length)
{
    return memcpy(alloc_zeroed(length + 1, 1), text, length);
}

char *text_vformat(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    const size_t size = (size_t)MAX(length, 0) + 1;
    char *text = alloc_zeroed(size, 1);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void text_set(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *fresh = text_vformat(format, arguments);
    va_end(arguments);
    free(*text);
    *text = fresh;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *tail = text_vformat(format, arguments);
    va_end(arguments);
    const size_t length = *text ? strlen(*text) : 0;
    const size_t added = strlen(tail) + 1;
    *text = alloc_resize(*text, length + added, 1);
    memcpy(*text + length, tail, added);
    free(tail);
}

void text_replace(char **text, const char *old, const char *new)
{
    char *replaced = NULL;
    const char *rest = *text;
    for (const char *at; old[0] && (at = strstr(rest, old)); rest = at + strlen(old))
        text_append(&replaced, "%.*s%s", (int)(at - rest), rest, new);
    if (!replaced)
        return;
    text_append(&replaced, "%s", rest);
    free(*text);
    *text = replaced;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void text_split(const char *text, const char *separators, struct text_list *pieces)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        const size_t length = strcspn(text, separators);
        LIST_PUSH(*pieces, text_copy_part(text, length));
        text += length;
    }
}

char *text_join(const struct text_list *pieces, const char *separator)
{
    size_t size = 1;
    FOR_EACH (piece, *pieces)
        size += strlen(piece) + strlen(separator);
    char *joined = alloc_zeroed(size, 1);
    char *end = joined;
    for (size_t i = 0; i < pieces->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), pieces->items[i]);
    return joined;
}

// The length of the well-formed character at `at`, or 0.
static size_t decode_utf8(const unsigned char *at, unsigned *code)
{
    static const unsigned least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    const size_t length = 2 + (size_t)(at[0] >= 0xe0) + (size_t)(at[0] >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    const bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least_of_length[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(unsigned code)
{
    const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

static char *escape(const char *text, bool controls_too)
{
    char *escaped = alloc_zeroed(strlen(text) * 4 + 1, 1);
    char *end = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        unsigned code;
        const size_t length = decode_utf8(at, &code);
        if (length == 0 || (controls_too && is_control(code))) {
            end += snprintf(end, 5, "\\x%02x", *at++);
        } else {
            end = mempcpy(end, at, length);
            at += length;
        }
    }
    return escaped;
}

char *text_as_utf8(const char *text)
{
    return escape(text, false);
}

char *text_as_printable(const char *text)
{
    return escape(text, true);
}

char *text_read_shell_word(const char *text, size_t *length, char *open_quote)
{
    LIST(char) word = {0};
    char quote = '\0';
    const char *at = text;
    for (; *at && (quote || !strchr(" \t\n", *at)); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? '\0' : *at);
        } else {
            at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])));
            LIST_PUSH(word, *at);
        }
    }
    *length = (size_t)(at - text);
    if (open_quote)
        *open_quote = quote;
    LIST_PUSH(word, '\0');
    return word.items;
}

char *text_as_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*text && text[strspn(text, plain)] == '\0')
        return text_copy(text);
    char *word = alloc_zeroed(strlen(text) * 4 + 3, 1);
    char *end = stpcpy(word, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return word;
}

enum {
    LONGEST_COMPARED = 40
};

// Edits from a to b, where swapping two neighbours is one edit.
static size_t edit_distance(const char *a, const char *b)
{
    const size_t a_length = strnlen(a, LONGEST_COMPARED);
    const size_t b_length = strnlen(b, LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

const char *text_nearest(const char *typed, const char *const *candidates, size_t count)
{
    const size_t length = strlen(typed);
    const char *nearest = NULL;
    size_t least = CLAMP(length / 3, 1, 3) + 1;
    for (size_t i = 0; i < count; i++) {
        // "iodepth" for "depth", or "buf" for "buffered", is as near as a slip of one letter.
        const bool contains = (length >= 3 && strstr(candidates[i], typed)) ||
                              (strlen(candidates[i]) >= 4 && strstr(typed, candidates[i]));
        const size_t distance = contains ? 1 : edit_distance(typed, candidates[i]);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

int choice_named(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (text_equal(names[i], name))
            return i;
    return -1;
}

bool text_is_any(const char *text, const char *words)
{
    for (const size_t wanted = text ? strlen(text) : 0; text; words++) {
        const size_t length = (size_t)(strchrnul(words, '|') - words);
        if (length == wanted && strncasecmp(text, words, length) == 0)
            return true;
        words += length;
        if (!*words)
            break;
    }
    return false;
}

bool text_has_any(const char *text, const char *words)
{
    while (text && *words) {
        char word[96] = {0};
        const size_t length = strcspn(words, "|");
        memcpy(word, words, MIN(length, sizeof word - 1));
        if (strcasestr(text, word))
            return true;
        words += length + (words[length] == '|');
    }
    return false;
}
