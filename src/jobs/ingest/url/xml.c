#include "jobs/ingest/url/xml.h"

#include "base/text.h"

#include <expat.h>
#include <string.h>

#define NAMESPACE_END '|'
#define MAX_DEPTH 32
#define MAX_TEXT_BYTES 4096

struct xml_reading {
    XML_Parser parser;
    struct xml *open;
    unsigned depth;
};

static void open_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_reading *reading = context;
    const char *local = strrchr(name, NAMESPACE_END);
    struct xml *node = alloc_zeroed(1, sizeof *node);
    *node = (struct xml){text_copy(local ? local + 1 : name), text_copy(""), reading->open};
    LIST_PUSH(reading->open->children, node);
    reading->open = node;
    if (++reading->depth > MAX_DEPTH)
        XML_StopParser(reading->parser, XML_FALSE);
}

static void close_element(void *context, const char *name)
{
    (void)name;
    struct xml_reading *reading = context;
    reading->open = reading->open->parent;
    reading->depth--;
}

static void add_text(void *context, const char *text, int length)
{
    const struct xml_reading *reading = context;
    if (strlen(reading->open->text) < MAX_TEXT_BYTES)
        text_append(&reading->open->text, "%.*s", length, text);
}

struct xml *xml_parse(const char *text)
{
    struct xml *document = alloc_zeroed(1, sizeof *document);
    struct xml_reading reading = {XML_ParserCreateNS(NULL, NAMESPACE_END), document};
    if (!reading.parser)
        return document;
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, open_element, close_element);
    XML_SetCharacterDataHandler(reading.parser, add_text);
    // S3 keeps a slow answer's connection alive with spaces ahead of the declaration.
    text += strspn(text, " \t\r\n");
    if (XML_Parse(reading.parser, text, (int)strlen(text), XML_TRUE) != XML_STATUS_OK) {
        xml_free(document);
        document = alloc_zeroed(1, sizeof *document);
    }
    XML_ParserFree(reading.parser);
    return document;
}

void xml_free(struct xml *node)
{
    FOR_EACH (child, node->children)
        xml_free(child);
    free((void *)node->children.items);
    free(node->name);
    free(node->text);
    free(node);
}

const struct xml *xml_find(const struct xml *node, const char *name)
{
    FOR_EACH (child, node->children) {
        const struct xml *found = text_equal(child->name, name) ? child : xml_find(child, name);
        if (found)
            return found;
    }
    return NULL;
}

const char *xml_text(const struct xml *node, const char *name)
{
    const struct xml *found = xml_find(node, name);
    return found ? found->text : "";
}

void xml_append(char **document, const char *name, const char *text)
{
    char *escaped = text_copy(text);
    text_replace(&escaped, "&", "&amp;");
    text_replace(&escaped, "<", "&lt;");
    text_replace(&escaped, ">", "&gt;");
    text_append(document, "<%s>%s</%s>", name, escaped, name);
    free(escaped);
}
