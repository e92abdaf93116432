#include "report/terminal.h"

#include "base/text.h"
#include "report/formats.h"
#include "report/views.h"

#include <libsmartcols.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unicode/utf8.h>
#include <unistd.h>
#include <wchar.h>

#define NARROWEST 40
#define GUTTER 2
#define NARROWEST_WRAP 24
#define WIDEST_UNWRAPPED 36
#define BAR_WIDTH 20

static const char *const tone_colours[] = {"", "\033[32m", "\033[33m", "\033[31m"};
static const char bold[] = "\033[1m";
static const char reset[] = "\033[0m";

struct terminal terminal_of(FILE *stream)
{
    struct terminal terminal = {stream, TERMINAL_WIDEST, false};
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) < 0)
        return terminal;
    if (size.ws_col > 0)
        terminal.width = CLAMP(size.ws_col, NARROWEST, TERMINAL_WIDEST);
    const char *refusal = getenv("NO_COLOR");
    terminal.colour = !(refusal && *refusal) && !text_equal(getenv("TERM"), "dumb");
    return terminal;
}

// The bytes in the character at `text`, adding its columns to *width.
static size_t take_character(const char *text, size_t *width)
{
    wchar_t wide;
    mbstate_t state = {0};
    const size_t length = mbrtowc(&wide, text, MB_CUR_MAX, &state);
    const bool valid = length > 0 && length <= MB_CUR_MAX;
    if (valid) {
        *width += (size_t)MAX(wcwidth(wide), 0);
        return length;
    }
    // Without a UTF-8 locale, tables count a column for each byte. The character still stays whole.
    const size_t bytes = 1 + (size_t)U8_COUNT_TRAIL_BYTES(*text);
    *width += strnlen(text, bytes);
    return strnlen(text, bytes);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    while (*text)
        text += take_character(text, &width);
    return width;
}

// A figure stays on the line with its unit.
static bool may_break_at(const char *text, const char *space)
{
    const bool after_digit = space > text && space[-1] >= '0' && space[-1] <= '9';
    return *space == ' ' && !(after_digit && strcspn(space + 1, " ,.;:)") <= 6);
}

// Breaks between words. One that is too long is cut if `cut_words` allows: a path after a slash.
static char *wrapped(const char *text, size_t width, bool cut_words)
{
    char *lines = alloc_zeroed(strlen(text) * 2 + 1, 1);
    char *end = lines;
    while (*text) {
        const char *at = text;
        const char *last_break = NULL;
        const char *last_cut = NULL;
        for (size_t used = 0; *at;) {
            if (may_break_at(text, at))
                last_break = at;
            if (cut_words && at > text + 1 && strchr("/, ", at[-1]))
                last_cut = at;
            const size_t length = take_character(at, &used);
            if (used > width && at > text && (last_break || cut_words))
                break;
            at += length;
        }
        if (*at && (last_break || last_cut))
            at = last_break ? last_break : last_cut;
        end = mempcpy(end, text, (size_t)(at - text));
        text = at + strspn(at, " ");
        if (*text)
            *end++ = '\n';
    }
    return lines;
}

static void draw_paragraph(const struct terminal *terminal, const char *mark, const char *colour,
                           const char *raw)
{
    const int indent = (int)strlen(mark);
    const bool coloured = terminal->colour && *colour;
    char *text = text_as_printable(raw);
    char *lines = wrapped(text, terminal->width - (size_t)indent, false);
    // A marked paragraph has only its mark in colour.
    fprintf(terminal->stream, "%s%s%s", coloured ? colour : "", mark,
            coloured && indent ? reset : "");
    for (const char *at = lines; *at; at++) {
        fputc(*at, terminal->stream);
        if (*at == '\n')
            fprintf(terminal->stream, "%*s", indent, "");
    }
    fprintf(terminal->stream, "%s\n", coloured && !indent ? reset : "");
    free(lines);
    free(text);
}

static char *cell_text(const struct cell *cell)
{
    char *text = text_as_printable(cell->text);
    // Without a UTF-8 locale the library cannot tell a character's width.
    static const char *const plain[][2] = {{"±", "+-"}, {"▁", "_"}, {"▂", "."},
                                           {"▃", ":"},  {"▄", "-"}, {"▅", "="},
                                           {"▆", "+"},  {"▇", "*"}, {"█", "#"}};
    for (size_t i = 0; MB_CUR_MAX == 1 && i < COUNT_OF(plain); i++)
        text_replace(&text, plain[i][0], plain[i][1]);
    if (isnan(cell->bar))
        return text;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', (size_t)lround(CLAMP(cell->bar, 0, 1) * BAR_WIDTH));
    text_set(&text, "%s%s%s", bar, *text ? " " : "", text);
    return text;
}

static size_t natural_width(const struct table *table, size_t column)
{
    size_t width = MAX(width_of(table->columns.items[column].title), 1);
    for (size_t row = 0; row < table_rows(table); row++) {
        char *text = cell_text(table_at(table, row, column));
        width = MAX(width, width_of(text));
        free(text);
    }
    return width;
}

// Any column of text can turn out to hold a long path or name.
static bool may_wrap(const struct table *table, size_t column, size_t width)
{
    const unsigned flags = table->columns.items[column].flags;
    if (flags & COLUMN_WRAP)
        return true;
    for (size_t row = 0; row < table_rows(table); row++)
        if (!isnan(table_at(table, row, column)->bar))
            return false;
    return !(flags & COLUMN_RIGHT) && width > WIDEST_UNWRAPPED;
}

// How one column is drawn. A width of 0 hides it.
struct fit {
    size_t width;
    bool wraps;
};

// The table's width if no wrapping column is wider than `cap`.
static size_t total_width(const struct table *table, const struct fit *fits, size_t cap)
{
    size_t total = 0;
    for (size_t i = 0; i < table->columns.count; i++)
        if (fits[i].width)
            total +=
                (total ? GUTTER : 0) + (fits[i].wraps ? MIN(fits[i].width, cap) : fits[i].width);
    return total;
}

// Drops minor columns until the rest can fit, and returns the width at which cells then wrap.
static size_t fit_columns(const struct table *table, struct fit *fits, size_t available)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        fits[i].width = table_shows(table, i) ? natural_width(table, i) : 0;
        fits[i].wraps = may_wrap(table, i, fits[i].width);
    }
    for (size_t i = table->columns.count; i-- > 0;)
        if ((table->columns.items[i].flags & COLUMN_MINOR) &&
            total_width(table, fits, NARROWEST_WRAP) > available)
            fits[i].width = 0;
    size_t cap = available;
    while (cap > NARROWEST_WRAP / 2 && total_width(table, fits, cap) > available)
        cap--;
    return cap;
}

static void add_columns(struct libscols_table *grid, const struct table *table,
                        const struct fit *fits)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const unsigned flags = table->columns.items[i].flags;
        if (!fits[i].width)
            continue;
        char *title = text_as_printable(table->columns.items[i].title);
        struct libscols_column *column = scols_table_new_column(
            grid, title, 0,
            (flags & COLUMN_RIGHT ? SCOLS_FL_RIGHT : 0) | (fits[i].wraps ? SCOLS_FL_WRAP : 0));
        if (fits[i].wraps)
            scols_column_set_wrapfunc(column, scols_wrapnl_chunksize, scols_wrapnl_nextchunk, NULL);
        free(title);
    }
}

static void add_row(struct libscols_table *grid, const struct table *table, size_t row,
                    const struct fit *fits, size_t cap)
{
    struct libscols_line *line = scols_table_new_line(grid, NULL);
    size_t shown = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!fits[i].width)
            continue;
        const struct cell *cell = table_at(table, row, i);
        char *text = cell_text(cell);
        char *lines = fits[i].wraps ? wrapped(text, cap, true) : NULL;
        scols_line_set_data(line, shown, lines ? lines : text);
        if (cell->tone != TONE_PLAIN)
            scols_cell_set_color(scols_line_get_cell(line, shown), tone_colours[cell->tone]);
        shown++;
        free(lines);
        free(text);
    }
}

static void draw_table(const struct terminal *terminal, const struct table *table)
{
    struct fit *fits = alloc_zeroed(table->columns.count, sizeof *fits);
    const size_t cap = fit_columns(table, fits, terminal->width);
    struct libscols_table *grid = scols_new_table();
    scols_table_set_termforce(grid, SCOLS_TERMFORCE_NEVER);
    scols_table_set_column_separator(grid, "  ");
    // Everything is escaped already.
    scols_table_enable_noencoding(grid, true);
    scols_table_enable_colors(grid, terminal->colour);
    scols_table_enable_noheadings(grid, !table_has_header(table));
    add_columns(grid, table, fits);
    for (size_t row = 0; row < table_rows(table); row++)
        add_row(grid, table, row, fits, cap);

    char *drawn = NULL;
    scols_print_table_to_string(grid, &drawn);
    for (char *rest = drawn, *line; (line = strsep(&rest, "\n"));) {
        int length = (int)strlen(line);
        while (length > 0 && line[length - 1] == ' ')
            length--;
        if (length > 0)
            fprintf(terminal->stream, "%.*s\n", length, line);
    }
    free(drawn);
    scols_unref_table(grid);
    free(fits);
}

static void draw_block(const struct terminal *terminal, const struct block *block)
{
    static const char *const marks[] = {"- ", "+ ", "! ", "x "};
    if (block->kind == BLOCK_TABLE) {
        draw_table(terminal, block->table);
    } else if (block->kind == BLOCK_NOTE) {
        draw_paragraph(terminal, marks[block->tone], tone_colours[block->tone], block->text);
    } else if (block->kind == BLOCK_CODE) {
        char *text = text_as_printable(block->text);
        fprintf(terminal->stream, "    %s\n", text);
        free(text);
    } else {
        draw_paragraph(terminal, "", block->kind == BLOCK_TEXT ? "" : bold, block->text);
    }
}

void terminal_draw(const struct terminal *terminal, const struct page *page)
{
    // Headings and tables stand apart, except that a heading sits directly on what it heads.
    enum block_kind previous = BLOCK_BREAK;
    bool started = false;
    FOR_EACH (block, page->blocks) {
        if (block.kind == BLOCK_TABLE && block_is_empty(&block))
            continue;
        const bool apart = previous == BLOCK_BREAK || previous == BLOCK_TABLE ||
                           block.kind == BLOCK_HEADING ||
                           (block.kind == BLOCK_TABLE && previous != BLOCK_HEADING);
        previous = block.kind;
        if (block.kind == BLOCK_BREAK)
            continue;
        if (started && apart)
            fputc('\n', terminal->stream);
        started = true;
        draw_block(terminal, &block);
    }
}

void text_write(FILE *stream, const struct result *const *results, size_t count)
{
    struct page page = {0};
    for (size_t i = 0; i < count; i++) {
        if (count > 1) {
            char *title = title_of(results[i]);
            char *byline = byline_of(results[i]);
            page_add(&page, BLOCK_HEADING, "== %s (%s)", title, byline);
            page_break(&page);
            free(byline);
            free(title);
        }
        view_result(&page, results[i]);
    }
    const struct terminal terminal = terminal_of(stream);
    terminal_draw(&terminal, &page);
    page_free(&page);
}
