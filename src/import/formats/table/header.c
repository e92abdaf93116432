#include "import/formats/table/header.h"

#include "base/text.h"
#include "import/text/paste.h"
#include "import/text/scan.h"

#include <string.h>

#define MAX_WORDS_A_CELL 5
#define MAX_WORDS_A_LABEL 3

void header_make_plain(char *text)
{
    char *end = text;
    for (const unsigned char *at = (unsigned char *)text; *at;) {
        const bool wide = at[0] == 0xef && ((at[1] == 0xbc && at[2] > 0x80 && at[2] < 0xc0) ||
                                            (at[1] == 0xbd && at[2] >= 0x80 && at[2] < 0x9f));
        *end++ = (char)(wide ? at[2] - (at[1] == 0xbc ? 0x60 : 0x20) : *at);
        at += wide ? 3 : 1;
    }
    *end = '\0';
    char *clean = text_copy(text);
    // A value such as ">5" is no quotation, and must not pass for 5.
    if (*text != '>')
        paste_clean(clean, text);
    free(clean);
}

bool header_gives_a_rate(const struct table_column *columns)
{
    const bool amount = columns[QUANTITY_OBJECTS].label || columns[QUANTITY_SIZE].label ||
                        columns[QUANTITY_BYTES].label;
    return columns[QUANTITY_RATE].label || columns[QUANTITY_OPS_RATE].label ||
           (amount && columns[QUANTITY_DURATION].label);
}

// Beside a rate, a bare "time" may be a time of day, and surely is with no count to divide.
static void doubt_duration(struct table_column *columns, const struct text_list *labels)
{
    struct table_column *duration = &columns[QUANTITY_DURATION];
    if (!duration->meaning.vague ||
        !(columns[QUANTITY_OPS_RATE].label || columns[QUANTITY_RATE].label))
        return;
    FOR_EACH (label, *labels)
        duration->beside_date |= text_is_any(label, "date|day|datum");
    if (!columns[QUANTITY_OBJECTS].label) {
        free(duration->label);
        *duration = (struct table_column){0};
    }
}

size_t header_read_labels(struct table_column *columns, const struct text_list *cells,
                          char **unknown, char **twin)
{
    size_t found = 0;
    for (size_t i = 0; i < cells->count; i++) {
        header_make_plain(cells->items[i]);
        const struct label_meaning meaning = label_read(cells->items[i]);
        struct table_column *column = &columns[meaning.quantity];
        if (meaning.quantity == QUANTITY_NONE && !*unknown && cells->items[i][0])
            *unknown = text_copy(cells->items[i]);
        if (meaning.quantity == QUANTITY_NONE)
            continue;
        if (column->label && !column->meaning.vague && meaning.quantity >= QUANTITY_OBJECTS &&
            !meaning.vague)
            text_set(twin, "'%s' and '%s'", column->label, cells->items[i]);
        if (column->label && (meaning.vague || !column->meaning.vague))
            continue;
        found += !column->label;
        free(column->label);
        const bool unit_follows = meaning.quantity >= QUANTITY_SIZE && i + 1 < cells->count &&
                                  text_is_any(cells->items[i + 1], "unit|units");
        *column = (struct table_column){text_copy(cells->items[i]), i, meaning,
                                        .unit_follows = unit_follows};
    }
    // Spreadsheets and pandas leave the corner above the names empty.
    if (!columns[QUANTITY_NAME].label && !cells->items[0][0])
        columns[QUANTITY_NAME].label = text_copy("");
    doubt_duration(columns, cells);
    return found;
}

bool header_is_possible(const char *line)
{
    size_t digits = 0;
    size_t length = 0;
    size_t words = 1;
    size_t cells = 1;
    for (; line[length] && length < LONGEST_HEADER; length++) {
        const bool gap = line[length] == ' ' && line[length + 1] == ' ';
        digits += is_digit(line[length]);
        words += line[length] == ' ' && !gap;
        cells += gap || line[length] == ',' || line[length] == ';' || line[length] == '\t' ||
                 line[length] == '|';
    }
    // A sentence has more words between its commas than a header has.
    if (words > cells * MAX_WORDS_A_CELL || (words > cells * 2 && line[length - 1] == '.'))
        return false;
    return length < LONGEST_HEADER && digits * 8 <= length && !strstr(line, "\": ") &&
           !strstr(line, "\" : ") &&
           text_has_any(line, "/s|sec|_s|ps|size|byte|rate|time|dura|put|obj|file|speed|band|ms");
}

bool header_is_foreign(const struct text_list *cells)
{
    size_t labels = 0;
    FOR_EACH (cell, *cells) {
        size_t words = 1;
        for (const char *at = cell; *at; at++)
            words += *at == ' ';
        if (entry_is_number(cell) || words > MAX_WORDS_A_LABEL ||
            (*cell && strchr(".:", cell[strlen(cell) - 1])))
            return false;
        labels += !entry_is_blank(cell);
    }
    return labels >= 2 && labels + !cells->items[0][0] == cells->count;
}
