#include "import/text/size_list.h"

#include "base/file.h"
#include "base/units.h"
#include "import/text/decode.h"

#include <ctype.h>
#include <string.h>

#define LIST_MAX_BYTES GIB

// Spreadsheets quote cells and pad rows with separators.
static char *bare_cell(char *line)
{
    char *comment = strchr(line, '#');
    if (comment && (!comment[1] || isspace((unsigned char)comment[1])))
        *comment = '\0';
    line += strspn(line, " \t\"'");
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t\"',;", line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

// A heading such as "size (MB)" changes what the bare numbers below it mean.
static bool names_a_unit(const char *heading)
{
    static const char *const units[] = {"kb", "kib", "mb", "mib", "gb", "gib", "tb", "tib"};
    for (const char *at = heading; *at; at++) {
        if (at > heading && isalpha((unsigned char)at[-1]))
            continue;
        for (size_t i = 0; i < COUNT_OF(units); i++)
            if (strncasecmp(at, units[i], strlen(units[i])) == 0 &&
                !isalpha((unsigned char)at[strlen(units[i])]))
                return true;
    }
    return false;
}

static int read_line(char *line, bool *headed, struct number_list *sizes, struct error *error)
{
    const char *cell = bare_cell(line);
    const bool heading = sizes->count == 0 && !*headed && !strchr("0123456789+-.", *cell);
    // Only a title may come before the heading, so that a spoilt first size is not skipped too.
    *headed |= heading && (strcasestr(cell, "size") || strcasestr(cell, "bytes"));
    if (heading && names_a_unit(cell))
        return REFUSE(
            error, "the heading '%s' names a unit. Write the unit after each size instead.", cell);
    if (!*cell || heading)
        return 0;
    uint64_t bytes;
    if (parse_size(cell, &bytes, error) < 0)
        return -1;
    LIST_PUSH(*sizes, (double)bytes);
    return 0;
}

int size_list_load(const char *path, struct number_list *sizes, struct error *error)
{
    size_t length;
    char *data = file_read(path, LIST_MAX_BYTES, &length, error);
    if (!data)
        return -1;
    char *text = decode_text(data, length, error);
    if (!text)
        return REFUSE(error,
                      "cannot take sizes from %s: it is not text. Name a directory, or a list with "
                      "one size on each line.",
                      path);
    int status = 0;
    bool headed = false;
    char *rest = text;
    for (size_t number = 1; rest && status == 0; number++) {
        status = read_line(strsep(&rest, "\n"), &headed, sizes, error);
        if (status < 0)
            error_prefix(error, "cannot take one size from line %zu of %s", number, path);
    }
    free(text);
    return status;
}
