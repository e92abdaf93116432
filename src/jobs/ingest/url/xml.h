// The XML of a server's answer, as a tree of local names. The home of Expat.
#pragma once

#include "base/alloc.h"

struct xml {
    char *name, *text;
    struct xml *parent;
    LIST(struct xml *) children;
};

// The document, whose one child is the root element. It has none if the text is not XML.
struct xml *xml_parse(const char *text) __attribute__((returns_nonnull));
void xml_free(struct xml *node);

// The first element of that name below `node`, at any depth, or NULL.
const struct xml *xml_find(const struct xml *node, const char *name);
// Its text, or "".
const char *xml_text(const struct xml *node, const char *name);

// Appends <NAME>TEXT</NAME> to a heap string.
void xml_append(char **document, const char *name, const char *text);
