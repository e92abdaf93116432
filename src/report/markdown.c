#include "report/formats.h"

#include "base/numeral.h"
#include "base/text.h"
#include "report/views.h"

#include <ctype.h>
#include <string.h>

#define BAR_WIDTH 10

// Whether the character at `at` could be taken for markup, or complete a link.
static bool is_markup(const char *text, const char *at, bool starts_line)
{
    const size_t before = (size_t)(at - text);
    const bool leads = starts_line && before == 0;
    const bool follows_number = starts_line && before > 0 && strspn(text, DIGITS) == before;
    switch (*at) {
    case '_':
        return !(before > 0 && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]));
    case ':':
        return leads || at[1] == '/';
    case '.':
        return follows_number || (before >= 3 && strncasecmp(at - 3, "www", 3) == 0);
    case ')':
        return follows_number;
    case '-':
    case '+':
    case '=':
        return leads;
    default:
        return strchr("\\`*[]|~#$", *at) != NULL;
    }
}

static void put_text(FILE *stream, const char *raw, bool starts_line)
{
    char *printable = text_as_printable(raw);
    // Leading spaces would make a code block, and trailing ones would undo bold.
    const char *text = printable + strspn(printable, " ");
    for (const char *at = text; *at != ' ' ? *at : at[strspn(at, " ")]; at++) {
        if (strchr("<>&", *at))
            fputs(*at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;", stream);
        else
            fprintf(stream, "%s%c", is_markup(text, at, starts_line) ? "\\" : "", *at);
    }
    free(printable);
}

static void put_line(FILE *stream, const char *before, const char *text, const char *after)
{
    fputs(before, stream);
    put_text(stream, text, true);
    fprintf(stream, "%s\n", after);
}

static void put_cell(FILE *stream, const struct cell *cell)
{
    const bool alarming = cell->tone >= TONE_WARNING && cell->text[strspn(cell->text, " ")];
    if (known(cell->bar)) {
        const long filled = lround(CLAMP(cell->bar, 0, 1) * BAR_WIDTH);
        for (long i = 0; i < BAR_WIDTH; i++)
            fputs(i < filled ? "█" : "░", stream);
        fputc(' ', stream);
    }
    fputs(alarming ? "**" : "", stream);
    put_text(stream, cell->text, false);
    fputs(alarming ? "**" : "", stream);
}

static void put_table(FILE *stream, const struct table *table)
{
    struct shown_columns shown = table_shown_columns(table);
    FOR_EACH (column, shown) {
        fputs("| ", stream);
        put_text(stream, table->columns.items[column].title, false);
        fputc(' ', stream);
    }
    fputs("|\n", stream);
    FOR_EACH (column, shown)
        fputs(table->columns.items[column].flags & COLUMN_RIGHT ? "|--:" : "|---", stream);
    fputs("|\n", stream);
    for (size_t row = 0; row < table_rows(table); row++) {
        FOR_EACH (column, shown) {
            fputs("| ", stream);
            put_cell(stream, table_at(table, row, column));
            fputc(' ', stream);
        }
        fputs("|\n", stream);
    }
    free(shown.items);
}

// The text is one line that starts with a prompt, so nothing in it can close the fence.
static void put_command(FILE *stream, const char *raw)
{
    char *text = text_as_printable(raw);
    fprintf(stream, "```console\n$ %s\n```\n", text);
    free(text);
}

static void put_page(FILE *stream, const struct page *page)
{
    static const char *const marks[] = {"- ", "- **OK:** ", "- **Warning:** ", "- **Failure:** "};
    enum block_kind previous = BLOCK_BREAK;
    FOR_EACH (block, page->blocks) {
        if (block_is_empty(&block))
            continue;
        if (block.kind != BLOCK_NOTE || previous != BLOCK_NOTE)
            fputc('\n', stream);
        previous = block.kind;
        if (block.kind == BLOCK_TABLE)
            put_table(stream, block.table);
        else if (block.kind == BLOCK_CODE)
            put_command(stream, block.text);
        else if (block.kind == BLOCK_HEADING)
            put_line(stream, "### ", block.text, "");
        else if (block.kind == BLOCK_ANSWER)
            put_line(stream, "**", block.text, "**");
        else
            put_line(stream, block.kind == BLOCK_NOTE ? marks[block.tone] : "", block.text, "");
    }
}

void markdown_write(FILE *stream, const struct result *const *results, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *title = title_of(results[i]);
        char *byline = byline_of(results[i]);
        put_line(stream, i ? "\n## " : "## ", title, "");
        struct page page = {0};
        view_result(&page, results[i]);
        if (page.blocks.count > 0 && page.blocks.items[0].about_machine) {
            char *spaced = page.blocks.items[0].text;
            page.blocks.items[0].text = with_dots(spaced);
            free(spaced);
        }
        put_page(stream, &page);
        put_line(stream, "\n*", byline, "*");
        page_free(&page);
        free(byline);
        free(title);
    }
}
