#include "import/formats/notes/text.h"

#include "base/numeral.h"
#include "base/text.h"
#include "import/entry.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

#define LONGEST_LABEL 40

void note_copy_bare(char bare[static LONGEST_NOTE + 1], const char *start, const char *end)
{
    static const char marks[] = " \t*_#=`+-:";
    if (text_starts(start, "•"))
        start += strlen("•");
    while (start < end && strchr(marks, *start) && !(*start == '-' && is_digit(start[1])))
        start++;
    while (end > start && strchr(marks, end[-1]))
        end--;
    *(char *)mempcpy(bare, start, (size_t)(MAX(end, start) - start)) = '\0';
}

bool note_split(const char *line, struct note_text *text)
{
    const char *label_end = line + strcspn(line, ":");
    const char *value_start = label_end + 1;
    // A label in quotation marks is a key in what is left of some JSON.
    if (!*label_end || label_end == line || label_end - line > LONGEST_LABEL ||
        strchr("\"'", *line))
        return false;
    const char *value_end = value_start + strcspn(value_start, "(=;");
    const char *remark = scan_spaces(value_end + (*value_end != '\0'));
    note_copy_bare(text->label, line, label_end);
    note_copy_bare(text->value, value_start, value_end);
    snprintf(text->remark, sizeof text->remark, "%.*s", (int)strcspn(remark, ")"), remark);
    const size_t length = strlen(text->value);
    if (length > 0 && strchr(".,", text->value[length - 1]))
        text->value[length - 1] = '\0';
    return true;
}

bool note_is_value_of(enum table_quantity quantity, const char *value)
{
    const enum dimension dimension = quantity_dimension(quantity);
    struct numeral numeral;
    bool either;
    double seconds;
    value = entry_without_hedge(value);
    if (!numeral_read(value, NUMERAL_WRITTEN, &numeral))
        return false;
    const char *clock_end = dimension == DIMENSION_TIME ? scan_clock(value, &seconds) : NULL;
    return !*numeral.rest || (clock_end && !*clock_end) ||
           known(unit_worth(numeral.rest, dimension, &either)) ||
           (dimension == DIMENSION_RATE &&
            known(unit_worth(numeral.rest, DIMENSION_OPS_RATE, &either)));
}

// Past the sign in "100 * 50 MB" or "100 files x 50 MB", or NULL.
static const char *after_times_sign(const char *value)
{
    static const char *const signs[] = {"*", "×", "x", "X", " of ", "s, "};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *after = scan_spaces(scan_past(value, signs[i]));
        if (after && is_digit(*after))
            return after;
    }
    return NULL;
}

bool note_split_product(const char *value, char count[static LONGEST_NOTE + 1],
                        char size[static LONGEST_NOTE + 1])
{
    const char *second = after_times_sign(value);
    struct numeral numeral;
    if (!second || !numeral_read(value, NUMERAL_WRITTEN, &numeral))
        return false;
    bool either;
    char *unit = scan_copy(numeral.rest, " *xX\\\xc3");
    const bool size_first = unit && known(unit_worth(unit, DIMENSION_SIZE, &either)) &&
                            note_is_value_of(QUANTITY_OBJECTS, second);
    snprintf(size_first ? size : count, LONGEST_NOTE + 1, "%.*s%s", (int)(numeral.rest - value),
             value, size_first ? unit : "");
    snprintf(size_first ? count : size, LONGEST_NOTE + 1, "%s", second);
    free(unit);
    return note_is_value_of(QUANTITY_SIZE, size);
}

static enum table_quantity scope_of(const char *words)
{
    if (text_is_any(words, "total|in total|in all|overall"))
        return QUANTITY_BYTES;
    return text_is_any(words, "each|per file|per object|files|objects") ? QUANTITY_SIZE
                                                                        : QUANTITY_NONE;
}

enum table_quantity note_cut_scope(struct note_text *text)
{
    if (note_is_value_of(QUANTITY_OBJECTS, text->value))
        return QUANTITY_NONE;
    for (char *at = strchr(text->value, ' '); at; at = strchr(at + 1, ' ')) {
        const enum table_quantity scope = scope_of(at + 1);
        if (scope) {
            *at = '\0';
            return scope;
        }
    }
    return scope_of(text->remark);
}

enum remark_count note_count_in_remark(const char *remark, char count[static LONGEST_NOTE + 1])
{
    const char *digits = remark + strcspn(remark, DIGITS);
    struct numeral numeral;
    if (!numeral_read(digits, NUMERAL_WRITTEN, &numeral))
        return REMARK_COUNTS_NOTHING;
    snprintf(count, LONGEST_NOTE + 1, "%.*s", (int)(numeral.rest - digits), digits);
    char *before = text_copy_part(remark, strcspn(remark, DIGITS " "));
    const bool sign_first =
        text_is_any(before, "x|×|*|times") && scan_spaces(remark + strlen(before)) == digits;
    free(before);
    const bool names_things = label_read(numeral.rest).quantity == QUANTITY_OBJECTS;
    if (sign_first && (!*numeral.rest || names_things))
        return REMARK_MULTIPLIES;
    return digits == remark && (names_things || text_is_any(numeral.rest, "x|×|times"))
               ? REMARK_COUNTS
               : REMARK_COUNTS_NOTHING;
}

// "failed after 20 files", but not "failed: 0", "timed by hand" or "killed the cache first".
bool note_tells_of_failure(const char *remark)
{
    if (!entry_means_failure(remark))
        return false;
    const char *rest = scan_spaces(remark + strcspn(remark, " :,"));
    if (strncasecmp(remark, "timed", strlen("timed")) == 0)
        return text_starts(rest, "out");
    if (!*rest || strchr(":,-", *rest))
        return !*rest || !is_digit(*scan_spaces(rest + 1));
    char *next = scan_copy(rest, " ");
    const bool goes_on = text_is_any(next, "after|at|with|by|during|on|due|because|near|halfway");
    free(next);
    return goes_on;
}
