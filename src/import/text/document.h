// A JSON document in the middle of other text.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define DEEPEST_NESTING 64
#define MAX_JSON_VALUES 12000000
#define MAX_JSON_OBJECTS 2000000

struct document {
    json_t *json;    // the caller's to release; NULL if it could not be read
    const char *end; // how far the text was read
    bool too_deep, too_many;
    json_error_t syntax;
};

// Whether an object, or a list of them, starts here.
bool document_starts(const char *at);

// Whether the whole text has too few brackets and commas to pass the limits on values.
bool document_is_modest(const char *text);

// Reads the document at `at`, through any mail quoting, and stops at its end or its first fault.
void document_read(const char *at, struct document *document);

// The number or the text at `key`: NAN or NULL if it is missing. A number may be written as text.
double document_number(const json_t *object, const char *key);
const char *document_text(const json_t *object, const char *key);
