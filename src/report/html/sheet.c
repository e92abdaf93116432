#include "report/html/sheet.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define MAX_FIGURES 24
#define MAX_COLUMNS_NARROW 4
#define LONGEST_UNWRAPPED 18

static void put_escaped(FILE *stream, const char *raw)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    char *text = text_as_printable(raw ? raw : "");
    for (const char *at = text; *at;) {
        const size_t plain = strcspn(at, special);
        fwrite(at, 1, plain, stream);
        at += plain;
        if (*at)
            fputs(entities[strchr(special, *at++) - special], stream);
    }
    free(text);
}

void put(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%') {
            fputc(*at, sheet->stream);
        } else if (*at == 's') {
            put_escaped(sheet->stream, va_arg(arguments, const char *));
        } else if (*at == 'd') {
            fprintf(sheet->stream, "%d", va_arg(arguments, int));
        } else if (text_starts(at, "zu")) {
            fprintf(sheet->stream, "%zu", va_arg(arguments, size_t));
            at++;
        } else if (at[0] == '.' && at[1] && at[2] == 'f') {
            // A browser logs an error for a coordinate that is not a number.
            const double value = va_arg(arguments, double);
            fprintf(sheet->stream, "%.*f", at[1] - '0', isfinite(value) ? value : 0);
            at += 2;
        } else {
            abort();
        }
    }
    va_end(arguments);
}

void section_begin(struct sheet *sheet, const char *heading)
{
    *sheet = (struct sheet){sheet->stream, heading};
}

void section_open(struct sheet *sheet)
{
    if (!sheet->open)
        put(sheet, "<section><h2>%s</h2><div class=\"figures\">\n", sheet->heading);
    sheet->open = true;
}

void section_end(struct sheet *sheet)
{
    if (!sheet->open)
        return;
    put(sheet, "</div>");
    if (sheet->figures > MAX_FIGURES)
        put(sheet, "<p class=\"aside\">%zu more charts like these are left out.</p>",
            sheet->figures - MAX_FIGURES);
    put(sheet, "</section>\n");
    sheet->open = false;
}

bool figure_begin(struct sheet *sheet, bool wide, const char *title, const char *caption)
{
    if (++sheet->figures > MAX_FIGURES)
        return false;
    section_open(sheet);
    put(sheet, "<figure class=\"%s\"><figcaption><b>%s</b>", wide ? "wide" : "half", title);
    if (caption)
        put(sheet, " <span>%s</span>", caption);
    put(sheet, "</figcaption>\n");
    return true;
}

void figure_end(struct sheet *sheet)
{
    put(sheet, "</figure>\n");
}

const char *tone_class(enum tone tone)
{
    static const char *const classes[] = {"plain", "good", "warning", "failure"};
    return classes[tone];
}

static const char *column_class(unsigned flags)
{
    return flags & COLUMN_RIGHT ? "right" : "left";
}

static void put_cell(struct sheet *sheet, const struct cell *cell, unsigned flags)
{
    const bool wraps = strlen(cell->text) > LONGEST_UNWRAPPED && !(flags & COLUMN_RIGHT);
    put(sheet, "<td class=\"%s%s%s\">", wraps ? "wrap" : column_class(flags), cell->tone ? " " : "",
        cell->tone ? tone_class(cell->tone) : "");
    if (!isnan(cell->bar))
        put(sheet, "<span class=\"meter\"><i style=\"width:%.0f%%\"></i></span>",
            CLAMP(cell->bar, 0, 1) * 100);
    put(sheet, "%s</td>", cell->text);
}

// A few words and then a sentence are "prose", which a phone shows on two lines.
static const char *layout_class(const struct table *table, const struct shown_columns *shown)
{
    if (shown->count > MAX_COLUMNS_NARROW)
        return "full";
    size_t wrapping = 0;
    bool last_wraps = false;
    FOR_EACH (i, *shown) {
        last_wraps = table->columns.items[i].flags & COLUMN_WRAP;
        wrapping += last_wraps;
    }
    return last_wraps && wrapping == 1 ? "prose" : "brief";
}

static void put_table(struct sheet *sheet, const struct table *table)
{
    struct shown_columns shown = table_shown_columns(table);
    const bool headed = table_has_header(table);
    put(sheet, "<div class=\"scroll\" tabindex=\"0\"><table class=\"%s %s\">",
        headed ? "headed" : "facts", layout_class(table, &shown));
    if (headed) {
        put(sheet, "<thead><tr>");
        FOR_EACH (i, shown)
            put(sheet, "<th class=\"%s\">%s</th>", column_class(table->columns.items[i].flags),
                table->columns.items[i].title);
        put(sheet, "</tr></thead>");
    }
    put(sheet, "<tbody>\n");
    for (size_t row = 0; row < table_rows(table); row++) {
        put(sheet, "<tr>");
        FOR_EACH (i, shown)
            put_cell(sheet, table_at(table, row, i), table->columns.items[i].flags);
        put(sheet, "</tr>\n");
    }
    put(sheet, "</tbody></table></div>\n");
    free(shown.items);
}

static void put_block(struct sheet *sheet, const struct block *block)
{
    static const char *const marks[] = {"•", "✓", "!", "✕"};
    if (block->kind == BLOCK_TABLE) {
        put_table(sheet, block->table);
    } else if (block->kind == BLOCK_HEADING) {
        put(sheet, "<h3>%s</h3>\n", block->text);
    } else if (block->kind == BLOCK_CODE) {
        put(sheet, "<pre>%s</pre>\n", block->text);
    } else {
        if (block->kind == BLOCK_NOTE)
            put(sheet, "<p class=\"note\"><i class=\"%s\">%s</i>", tone_class(block->tone),
                marks[block->tone]);
        else
            put(sheet, "<p class=\"%s\">", block->kind == BLOCK_ANSWER ? "answer" : "text");
        put(sheet, "%s</p>\n", block->text);
    }
}

void put_blocks(struct sheet *sheet, const struct page *page, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (!block_is_empty(&page->blocks.items[i]))
            put_block(sheet, &page->blocks.items[i]);
}
