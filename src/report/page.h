// A view says what it shows by filling a page; the terminal, Markdown and HTML each draw pages.
// Text goes in raw. Each of those escapes it for its own medium.
#pragma once

#include "base/alloc.h"
#include "base/error.h"

// A file can hold any number as a moment. None past this one is shown as a date.
#define LATEST_MOMENT 1e11

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
    TONE_FAILURE,
};

enum column_flags {
    COLUMN_LEFT = 0,
    COLUMN_RIGHT = 1,
    COLUMN_WRAP = 2,     // prose or paths, which may take several lines
    COLUMN_OPTIONAL = 4, // left out when every cell is "" or "-"
    COLUMN_MINOR = 8,    // left out, last first, when a terminal is too narrow
};

struct column {
    char *title;
    unsigned flags;
};

struct cell {
    char *text;
    enum tone tone;
    double bar; // a share to draw before the text, or NAN
};

struct table {
    LIST(struct column) columns;
    LIST(struct cell) cells; // row by row
};

enum block_kind {
    BLOCK_HEADING,
    BLOCK_TEXT,
    BLOCK_ANSWER, // a conclusion; HTML lifts these to the top
    BLOCK_NOTE,   // an item of a list, marked by its tone
    BLOCK_CODE,   // a command to copy: never wrapped
    BLOCK_TABLE,
    BLOCK_BREAK, // ends a paragraph
};

struct block {
    enum block_kind kind;
    enum tone tone;
    char *text;
    struct table *table;
    bool own_page;      // a heading: it and what follows, up to the findings, are printed apart
    bool about_machine; // the line that view_machine_line adds
};

// All zeros is an empty page.
struct page {
    LIST(struct block) blocks;
};

void page_add(struct page *page, enum block_kind kind, const char *format, ...) PRINTF_LIKE(3);
void page_note(struct page *page, enum tone tone, const char *format, ...) PRINTF_LIKE(3);
void page_break(struct page *page);
void page_free(struct page *page);

// A table with no rows is not drawn, and one whose titles are all "" has no header.
struct table *page_table(struct page *page);
// A table without a header, whose rows have this many short labels and then a text that may wrap.
struct table *page_facts(struct page *page, size_t labels);
// Declares a column ahead of the rows, for a grid with a column per item.
void table_column(struct table *table, const char *title, unsigned flags);
// Names the next cell's column where the cell is filled, so that the two cannot drift apart:
// table_cell(in_column(table, "CPU", COLUMN_RIGHT), "%d", cpu). The first row makes the columns,
// and ends when its first title comes again.
struct table *in_column(struct table *table, const char *title, unsigned flags);

// Fills the next cell, left to right and row by row. The cell is valid until the next is added.
struct cell *table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);
// The same for a text as it is; NULL is "-".
struct cell *table_text(struct table *table, const char *text);
// The usual case: table_text of in_column.
struct cell *table_put(struct table *table, const char *title, unsigned flags, const char *text);
// The same, and frees the text.
void table_take(struct table *table, const char *title, unsigned flags, char *text);

size_t table_rows(const struct table *table);
const struct cell *table_at(const struct table *table, size_t row, size_t column);
bool table_shows(const struct table *table, size_t column);
bool table_has_header(const struct table *table);

struct shown_columns {
    size_t *items;
    size_t count;
};

// The positions of the columns that table_shows. Free `items`.
struct shown_columns table_shown_columns(const struct table *table);

// A break, a table without rows or a text without words.
bool block_is_empty(const struct block *block);
