// Strings. Every `char *` returned here is the caller's to free.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <stdarg.h>

// NULL for NULL.
char *text_copy(const char *text);
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *text_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

// Replace or extend the heap string in *text, which may be NULL.
void text_set(char **text, const char *format, ...) PRINTF_LIKE(2);
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

// Replaces each `old` in the heap string *text with `new`. What is put in is not searched again.
void text_replace(char **text, const char *old, const char *new);

// NULL equals only NULL.
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
// `words` is a list such as "read|write". Letter case is ignored, and NULL has none.
bool text_is_any(const char *text, const char *words);
bool text_has_any(const char *text, const char *words);

// Appends the non-empty pieces between any of the separators.
void text_split(const char *text, const char *separators, struct text_list *pieces);
char *text_join(const struct text_list *pieces, const char *separator);

// Valid UTF-8: any other byte becomes \xNN.
char *text_as_utf8(const char *text);
// The same, and control characters too, so that a terminal shows the text and does not obey it.
char *text_as_printable(const char *text);
// One word of a POSIX shell command, quoted only if it needs to be.
char *text_as_shell_word(const char *text);

// Reads the word of a shell command that starts at `text`, and how long it is there. Quotes and
// backslashes work as in a shell, and nothing is expanded. *open_quote, if not NULL, is the
// quotation mark that was never closed, or 0.
char *text_read_shell_word(const char *text, size_t *length, char *open_quote);

// The candidate that `typed` is most likely a slip for, or NULL.
const char *text_nearest(const char *typed, const char *const *candidates, size_t count);

static inline const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

// The position of a name in a table that ends with NULL, or -1.
int choice_named(const char *const *names, const char *name);
