// Any object with a schema, to and from JSON.
#pragma once

#include "base/error.h"
#include "model/schema.h"

#include <jansson.h>

// The text of the object, for the caller to free: indented, or on one line.
char *schema_to_text(const struct schema *schema, const void *object, bool indented);

// Fills an object whose fields are absent. Unknown fields and choices are ignored; a field of the
// wrong type is refused by its path. On failure the object is still fit to be freed.
int schema_from_text(const struct schema *schema, const char *text, size_t length, void *object,
                     struct error *error);
