// A table of an application's runs, from a spreadsheet or a wiki. Rows are kept until the table
// ends, because any number in it may be the one that shows how its writer marks decimals.
#include "base/text.h"
#include "import/entry.h"
#include "import/importer.h"
#include "import/text/paste.h"
#include "import/text/scan.h"

#include <stdio.h>
#include <string.h>

#define MAX_LINES_IN_A_ROW 100
// Further down a page, what looks like a header but has no rows is more likely a sentence.
#define MAX_TITLE_LINES 5
#define LONGEST_HEADER 8192
#define MAX_WORDS_A_CELL 5
#define MAX_WORDS_A_LABEL 3

struct table_column {
    char *label; // NULL if the table lacks this quantity
    size_t position;
    struct label_meaning meaning;
    struct notation notation;
    bool unit_follows; // in a column of its own
    bool beside_date;  // so that 10:30 in it is a time of day
};

struct table_row {
    uint64_t line;
    char *text;
};

struct table_state {
    char delimiter;         // 0 when no table is open
    bool quoted;            // by mail
    bool after_gap;         // a blank line or prose has come since the last row
    bool has_ended;         // at the header of a table about something else
    char *header, *unknown; // the first label that was not understood
    uint64_t header_line;
    size_t width;
    struct table_column columns[QUANTITY_COUNT];
    LIST(struct table_row) rows;
    struct table_row open_row; // one whose quotes are not closed yet
};

// Text keeps its characters; what is matched or parsed gets plain ones for full-width forms.
static void header_make_plain(char *text)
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

static bool header_gives_a_rate(const struct table_column *columns)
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

// Fills the columns, and returns how many were known. *unknown is the first label that was not, and
// *twin one that repeats a quantity.
static size_t header_read_labels(struct table_column *columns, const struct text_list *cells,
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

// A cheap test that spares most lines of a long log the search for labels.
static bool header_is_possible(const char *line)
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

// A short label in every cell: the header of a table about something else.
static bool header_is_foreign(const struct text_list *cells)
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

static bool split_row(const char *row, char delimiter, struct text_list *cells)
{
    const bool closed = csv_split(row, delimiter, cells);
    for (size_t i = 0; i < cells->count && delimiter == '|'; i++) {
        char *cell = cells->items[i];
        const size_t length = strlen(cell);
        const size_t marks = strspn(cell, "*`");
        if (length > 2 * marks && strspn(cell + length - marks, "*`") == marks) {
            memmove(cell, cell + marks, length - 2 * marks);
            cell[length - 2 * marks] = '\0';
        }
    }
    return closed;
}

static char *cell_of(const struct table_state *table, const struct text_list *cells,
                     enum table_quantity quantity)
{
    const struct table_column *column = &table->columns[quantity];
    if (!column->label || column->position >= cells->count)
        return NULL;
    if (quantity >= QUANTITY_STATUS)
        header_make_plain(cells->items[column->position]);
    return cells->items[column->position];
}

static bool names_a_summary(const char *name)
{
    return text_is_any(name, "total|totals|total:|grand total|sum|average|avg|avg.|mean|median|"
                             "std dev|std. dev.|stddev|stdev|std|summe|gesamt|mittelwert");
}

// The row just read has no name, unlike the two or more before it, and took as long as they did.
static bool is_unnamed_total(const struct import_context *import, const struct table_state *table)
{
    const struct measurement *last = import_latest(import);
    if (!last || last->name || last->source->line != table->rows.items[table->rows.count - 1].line)
        return false;
    double seconds = 0;
    size_t named = 0;
    for (size_t i = import->runs.count - 1; i > 0; i--, named++) {
        const struct measurement *run = import->runs.items[i - 1];
        if (run->source->line <= table->header_line || !run->name)
            break;
        seconds += run->seconds;
    }
    return named >= 2 && fabs(last->seconds / seconds - 1) < 1e-3;
}

static void import_add_row(struct import_context *import, const struct table_state *table,
                           const struct table_row *row, struct notation overall)
{
    struct text_list cells = {0};
    split_row(row->text, table->delimiter, &cells);
    struct entry entry = {.tool = "table", .line = row->line};
    // Semicolons go with decimal commas, and tabs with either mark. One warning is enough.
    if (table->delimiter == ';')
        entry.lone_point = LONE_POINT_REFUSED;
    else if (table->delimiter == '\t' && !result_find(import->result, "ambiguous-value", NULL))
        entry.lone_point = LONE_POINT_DOUBTFUL;
    for (enum table_quantity quantity = QUANTITY_NAME; quantity < QUANTITY_COUNT; quantity++) {
        const struct table_column *column = &table->columns[quantity];
        const struct notation own = column->notation;
        entry.values[quantity] =
            (struct entry_value){cell_of(table, &cells, quantity), column->label, row->line,
                                 column->meaning, own.point || own.comma ? own : overall};
        if (column->beside_date && scan_past(entry.values[quantity].text, ":"))
            entry.values[quantity].text = NULL;
        if (column->unit_follows && column->position + 1 < cells.count)
            snprintf(entry.values[quantity].meaning.unit, sizeof column->meaning.unit, "%s",
                     cells.items[column->position + 1]);
    }
    const char *name = entry.values[QUANTITY_NAME].text;
    if (row > table->rows.items && names_a_summary(name))
        import_skip(import, row->line, name, "it sums up the other rows", NULL);
    else
        entry_import(import, &entry);
    text_list_free(&cells);
}

static void forget_table(struct table_state *table)
{
    for (size_t i = 0; i < QUANTITY_COUNT; i++)
        free(table->columns[i].label);
    FOR_EACH (row, table->rows)
        free(row.text);
    free(table->rows.items);
    free(table->open_row.text);
    free(table->header);
    free(table->unknown);
    *table = (struct table_state){0};
}

static void table_finish(struct reading *reading, void *state)
{
    struct table_state *table = state;
    struct import_context *import = reading->import;
    if (table->open_row.text)
        import_reject(import, table->open_row.line,
                      "a cell opens a quotation mark and never closes it. Close it.");
    if (table->delimiter && table->rows.count == 0 && table->header_line <= MAX_TITLE_LINES)
        import_skip(import, table->header_line, table->header, "the table has no rows of figures",
                    "Put one run on each row below the header.");
    const struct table_column *columns = table->columns;
    if (table->rows.count && table->unknown && columns[QUANTITY_SIZE].label &&
        columns[QUANTITY_DURATION].label && !columns[QUANTITY_OBJECTS].label &&
        !columns[QUANTITY_BYTES].label && !columns[QUANTITY_OPS_RATE].label)
        entry_doubt_size(import, table->header_line, columns[QUANTITY_SIZE].label, table->unknown);
    struct notation overall = {0};
    for (size_t i = 0; i < QUANTITY_COUNT; i++) {
        overall.point |= table->columns[i].notation.point;
        overall.comma |= table->columns[i].notation.comma;
    }
    for (size_t i = 0; i < table->rows.count && !import->refused; i++)
        import_add_row(import, table, &table->rows.items[i], overall);
    if (table->rows.count > 0 && is_unnamed_total(import, table)) {
        import_skip(import, import_latest(import)->source->line, NULL, "it sums up the other rows",
                    NULL);
        import_withdraw(import);
    }
    forget_table(table);
}

static bool try_header(struct reading *reading, struct table_state *table, const char *row,
                       char delimiter)
{
    struct text_list cells = {0};
    struct table_state fresh = {.delimiter = delimiter, .header_line = reading->line};
    char *twin = NULL;
    bool wordy = split_row(row, delimiter, &cells) && cells.count >= 2;
    for (size_t i = 0; i < cells.count && wordy; i++)
        wordy = !is_digit(cells.items[i][0]) || label_read(cells.items[i]).quantity;
    const size_t found =
        wordy ? header_read_labels(fresh.columns, &cells, &fresh.unknown, &twin) : 0;
    const bool is_header = found >= 2 && header_gives_a_rate(fresh.columns) &&
                           (delimiter != ' ' || found * 2 > cells.count);
    if (is_header) {
        reading_take(reading);
        table_finish(reading, table);
        *table = fresh;
        table->width = cells.count;
        table->quoted = row != reading->raw;
        table->header = text_copy(row);
        if (twin)
            import_warn(reading->import, "ambiguous-value", reading->line,
                        "Rename or remove the one that is not meant.",
                        "the columns %s hold the same thing, and the first was read.", twin);
    } else {
        if (found >= 3 && reading->first)
            import_skip(reading->import, reading->line, row,
                        "the table has no column that gives a rate",
                        "It needs a duration with objects, size or bytes; or a rate such as MB/s "
                        "or ops_per_second.");
        forget_table(&fresh);
    }
    free(twin);
    text_list_free(&cells);
    return is_header;
}

static bool read_header(struct reading *reading, struct table_state *table, const char *line)
{
    if (!*line || !(strpbrk(reading->raw, ",;\t|") || strstr(line, "  ")) ||
        !header_is_possible(line))
        return false;
    const bool quoted =
        *scan_spaces(reading->raw) == '>' || paste_skip_stamp(reading->raw) != reading->raw;
    const char *row = quoted ? line : reading->raw;
    for (const char *delimiter = "\t;,| "; *delimiter; delimiter++)
        if (strchr(row, *delimiter) && try_header(reading, table, row, *delimiter))
            return true;
    return false;
}

// A row right below the header may hold the columns' units.
static bool read_units(struct table_state *table, const struct text_list *cells)
{
    bool any = false;
    for (enum table_quantity quantity = QUANTITY_SIZE; quantity < QUANTITY_COUNT; quantity++) {
        struct table_column *column = &table->columns[quantity];
        const char *cell = cell_of(table, cells, quantity);
        if (!cell || entry_is_blank(cell))
            continue;
        char *label = text_format("%s %s", column->label, cell);
        const struct label_meaning meaning = label_read(column->meaning.unit[0] ? cell : label);
        if (meaning.quantity == quantity && !column->meaning.unit[0])
            column->meaning = meaning;
        any |= meaning.unit[0] || strcasestr(column->label, cell) || text_equal(cell, "%");
        free(label);
    }
    return any;
}

static bool is_rule(const char *row)
{
    return row[strspn(row, " \t,;|\"-:=+")] == '\0';
}

// Keeps the row if it is one. Prose between or after the rows is left to other importers.
static bool read_cells(struct reading *reading, struct table_state *table, struct table_row row,
                       const struct text_list *cells)
{
    size_t numbers = 0;
    size_t filled = 0;
    for (enum table_quantity quantity = QUANTITY_OBJECTS; quantity < QUANTITY_COUNT; quantity++) {
        const char *cell = cell_of(table, cells, quantity);
        numbers += cell && entry_is_number(cell);
        filled += !entry_is_blank(cell);
    }
    size_t used = cells->count;
    while (used > 0 && !cells->items[used - 1][0])
        used--;
    const bool fits = cells->count >= table->width && used <= table->width;
    if (numbers == 0 && table->rows.count == 0 && fits && (read_units(table, cells) || !filled))
        return true;
    if (table->after_gap && filled && table->rows.count > 0 &&
        cells->count >= MIN(table->width, 3) && header_is_foreign(cells)) {
        table->has_ended = true;
        return false;
    }
    if (cells->count < 2 || (numbers == 0 && (!fits || (table->after_gap && filled))) ||
        (numbers == 1 && !fits && table->after_gap))
        return false;
    if (used > table->width) {
        import_reject(reading->import, row.line,
                      "the row has %zu cells and the header has %zu. Put quotation marks round a "
                      "value that holds a '%c', such as 1%c5.",
                      used, table->width, table->delimiter, table->delimiter);
        return true;
    }
    if (table->rows.count == MAX_RUNS)
        import_refuse(reading->import, row.line, "the table has more than %d rows. Split it.",
                      MAX_RUNS);
    for (enum table_quantity quantity = QUANTITY_OBJECTS; quantity < QUANTITY_COUNT; quantity++) {
        const struct table_column *column = &table->columns[quantity];
        if (column->label && column->position < cells->count)
            notation_learn(&table->columns[quantity].notation, cells->items[column->position]);
    }
    LIST_PUSH(table->rows, (struct table_row){row.line, text_copy(row.text)});
    table->after_gap = false;
    return true;
}

static bool read_row(struct reading *reading, struct table_state *table, const char *line)
{
    struct table_row *row = &table->open_row;
    const char *text = table->quoted ? line : reading->raw;
    if (!row->text && is_rule(text)) {
        table->after_gap |= !*line;
        return *line;
    }
    if (!row->text &&
        (!(strchr(text, table->delimiter) || *text == '"') || text_starts(line, "# ")))
        return false;
    if (!row->text)
        row->line = reading->line;
    text_append(&row->text, "%s%s", row->text ? "\n" : "", text);
    struct text_list cells = {0};
    const bool closed = split_row(row->text, table->delimiter, &cells);
    const bool taken = !closed || read_cells(reading, table, *row, &cells);
    text_list_free(&cells);
    if (closed) {
        free(row->text);
        row->text = NULL;
    } else if (reading->line - row->line > MAX_LINES_IN_A_ROW || strlen(text) > LONGEST_HEADER ||
               strlen(row->text) > (size_t)8 * LONGEST_HEADER) {
        table_finish(reading, table);
    }
    return taken;
}

static bool table_line(struct reading *reading, void *state, const char *line)
{
    struct table_state *table = state;
    if (!table->open_row.text && read_header(reading, table, line))
        return true;
    if (!table->delimiter || table->has_ended)
        return false;
    const bool taken = read_row(reading, table, line);
    table->after_gap |= !taken;
    return taken;
}

const struct importer table_importer = {sizeof(struct table_state), table_line, NULL, table_finish};
