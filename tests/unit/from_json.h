// Made-up evidence for the rules. Include it after cmocka.h.
#pragma once

#include "base/text.h"
#include "model/json.h"

#include <string.h>

// JSON with ' for ", which reads better in C.
static inline void *from_json(const struct schema *schema, const char *text)
{
    char *json = text_copy(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    void *object = schema_new(schema);
    struct error error;
    if (schema_from_text(schema, json, strlen(json), object, &error) < 0)
        fail_msg("%s", error.message);
    free(json);
    return object;
}
