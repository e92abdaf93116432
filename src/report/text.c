#include "report/text.h"

#include "report/terminal.h"
#include "report/title.h"
#include "report/views.h"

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
