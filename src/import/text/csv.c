#include "import/text/scan.h"

#include "base/text.h"

#include <string.h>

static bool is_delimiter(const char *at, char delimiter)
{
    return *at == delimiter && (delimiter != ' ' || at[1] == ' ');
}

static bool is_padding(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

// Copies one cell, and returns its end; NULL if its quotes are not closed.
static const char *take_cell(const char *at, char delimiter, char *cell)
{
    while (is_padding(*at, delimiter))
        at++;
    char *end = cell;
    if (*at == '"' && delimiter != '|') {
        for (at++; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1) {
            if (!*at)
                return NULL;
            *end++ = *at;
        }
        at++;
    }
    for (; *at && !is_delimiter(at, delimiter); at++) {
        at += delimiter == '|' && text_starts(at, "\\|");
        *end++ = *at;
    }
    while (end > cell && is_padding(end[-1], '\0'))
        end--;
    *end = '\0';
    return at;
}

char csv_guess_delimiter(const char *row)
{
    const char *found = strpbrk(row, ";\t");
    if (found && !strstr(row, "\","))
        return *found;
    return ',';
}

bool csv_split(const char *row, char delimiter, struct text_list *cells)
{
    char *cell = alloc_resize(NULL, strlen(row) + 1, 1);
    if (delimiter == '|')
        row += strspn(row, " \t");
    // Jira and Confluence double the bars of a header.
    const bool doubled = delimiter == '|' && text_starts(row, "||");
    if (delimiter == '|' && *row == '|')
        row += 1 + doubled;
    while ((row = take_cell(row, delimiter, cell))) {
        if (*row || *cell || delimiter != '|')
            text_list_add(cells, cell + strspn(cell, " "));
        if (!*row)
            break;
        row += 1 + (doubled && row[1] == '|');
    }
    free(cell);
    return row != NULL;
}
