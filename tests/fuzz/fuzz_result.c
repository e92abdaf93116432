// The whole way that a file takes: read, drawn as text, saved, and read again. The seeds are saved
// results and pastes that mix tools.
#include "import/load.h"
#include "model/json.h"
#include "report/terminal.h"
#include "report/views.h"
#include "target.h"

#include <assert.h>
#include <locale.h>
#include <string.h>

// As the program does, for the widths of characters.
__attribute__((constructor)) static void use_utf8(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
}

static void draw(const struct result *result)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    assert(stream);
    const struct terminal terminal = terminal_of(stream);
    struct page page = {0};
    view_result(&page, result);
    terminal_draw(&terminal, &page);
    page_free(&page);
    fclose(stream);
    // Text from a file must never reach the terminal as a control sequence.
    assert(terminal.colour || !strchr(text, '\033'));
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct result *result = load_bytes("fuzz", data, size, NULL, &error);
    if (!result)
        return 0;
    draw(result);
    char *saved = schema_to_text(&result_schema, result, false);
    struct result *again = result_parse(saved, strlen(saved), &error);
    assert(again && again->measurements.count == result->measurements.count);
    result_free(again);
    free(saved);
    result_free(result);
    return 0;
}
