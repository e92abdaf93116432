#include "report/page.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

void page_add(struct page *page, enum block_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_PUSH(page->blocks, {.kind = kind, .text = text_vformat(format, arguments)});
    va_end(arguments);
}

void page_note(struct page *page, enum tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_PUSH(page->blocks, {BLOCK_NOTE, tone, text_vformat(format, arguments)});
    va_end(arguments);
}

void page_break(struct page *page)
{
    LIST_PUSH(page->blocks, {.kind = BLOCK_BREAK});
}

static void table_free(struct table *table)
{
    if (!table)
        return;
    FOR_EACH (column, table->columns)
        free(column.title);
    FOR_EACH (cell, table->cells)
        free(cell.text);
    free(table->columns.items);
    free(table->cells.items);
    free(table);
}

void page_free(struct page *page)
{
    FOR_EACH (block, page->blocks) {
        free(block.text);
        table_free(block.table);
    }
    free(page->blocks.items);
    *page = (struct page){0};
}

struct table *page_table(struct page *page)
{
    struct table *table = alloc_zeroed(1, sizeof *table);
    LIST_PUSH(page->blocks, {.kind = BLOCK_TABLE, .table = table});
    return table;
}

void table_column(struct table *table, const char *title, unsigned flags)
{
    LIST_PUSH(table->columns, {text_copy(title), flags});
}

struct table *page_facts(struct page *page, size_t labels)
{
    struct table *table = page_table(page);
    for (size_t i = 0; i < labels; i++)
        table_column(table, "", COLUMN_LEFT);
    table_column(table, "", COLUMN_WRAP);
    return table;
}

struct table *in_column(struct table *table, const char *title, unsigned flags)
{
    const size_t count = table->columns.count;
    if (count == 0 ||
        (count == table->cells.count && !text_equal(table->columns.items[0].title, title)))
        table_column(table, title, flags);
    return table;
}

struct cell *table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LIST_PUSH(table->cells, {.text = text_vformat(format, arguments), .bar = NAN});
    va_end(arguments);
    return &table->cells.items[table->cells.count - 1];
}

struct cell *table_text(struct table *table, const char *text)
{
    return table_cell(table, "%s", text ? text : "-");
}

struct cell *table_put(struct table *table, const char *title, unsigned flags, const char *text)
{
    return table_text(in_column(table, title, flags), text);
}

void table_take(struct table *table, const char *title, unsigned flags, char *text)
{
    table_put(table, title, flags, text);
    free(text);
}

size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

const struct cell *table_at(const struct table *table, size_t row, size_t column)
{
    return &table->cells.items[row * table->columns.count + column];
}

bool table_shows(const struct table *table, size_t column)
{
    if (!(table->columns.items[column].flags & COLUMN_OPTIONAL))
        return true;
    for (size_t row = 0; row < table_rows(table); row++) {
        const struct cell *cell = table_at(table, row, column);
        if (!isnan(cell->bar) || (cell->text[0] && !text_equal(cell->text, "-")))
            return true;
    }
    return false;
}

bool table_has_header(const struct table *table)
{
    FOR_EACH (column, table->columns)
        if (column.title[0])
            return true;
    return false;
}

struct shown_columns table_shown_columns(const struct table *table)
{
    struct shown_columns shown = {0};
    for (size_t column = 0; column < table->columns.count; column++)
        if (table_shows(table, column))
            LIST_PUSH(shown, column);
    return shown;
}

bool block_is_empty(const struct block *block)
{
    if (block->kind == BLOCK_TABLE)
        return table_rows(block->table) == 0;
    return !block->text || !block->text[strspn(block->text, " ")];
}
