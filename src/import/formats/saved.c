// A result that ioceil saved, alone in its file or pasted among other text.
#include "import/importer.h"

#include <string.h>

static bool saved_document(struct reading *reading, void *state, json_t *json)
{
    (void)state;
    const json_t *format = json_object_get(json, "format");
    const bool has_parts =
        json_object_get(json, "measurements") || json_object_get(json, "complete");
    if (!format || !(json_is_number(format) || has_parts))
        return false;
    reading_take(reading);
    struct import_context *import = reading->import;
    struct error error;
    char *text = json_dumps(json, JSON_COMPACT);
    struct result *saved = text ? result_parse(text, strlen(text), &error) : NULL;
    if (saved)
        LIST_PUSH(import->saved, saved);
    else
        import_refuse(import, reading->line, "%s", text ? error.message : "out of memory.");
    free(text);
    return true;
}

const struct importer saved_importer = {.document = saved_document};
