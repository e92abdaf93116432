#include "import/text/document.h"

#include "base/text.h"
#include "import/text/paste.h"
#include "import/text/scan.h"

#include <math.h>
#include <string.h>
#include <strings.h>

// Jansson pulls the text through this, which counts what it will have to allocate.
struct feeder {
    struct document *document;
    const char *at;
    size_t depth, values, objects;
    bool in_string, escaped, closed;
};

static const char *next_line(const char *line_break)
{
    return paste_skip_margin(paste_skip_stamp(line_break + 1));
}

static const char *next_token(const char *at)
{
    while (at = paste_skip_margin(at), *at == '\n' || text_starts(at, "^M"))
        at = *at == '\n' ? next_line(at) : at + 2;
    return at;
}

bool document_starts(const char *at)
{
    if (*at == '[' && !is_digit(*scan_spaces(at + 1)))
        at = next_token(at + 1);
    return *at == '{' && *next_token(at + 1) == '"';
}

bool document_is_modest(const char *text)
{
    size_t objects = 0;
    size_t values = 0;
    for (; *text; text++) {
        objects += *text == '{' || *text == '[';
        values += *text == ',';
    }
    return objects <= MAX_JSON_OBJECTS && values <= MAX_JSON_VALUES;
}

static void count_character(struct feeder *feeder, char c)
{
    if (feeder->in_string) {
        feeder->in_string = feeder->escaped || c != '"';
        feeder->escaped = !feeder->escaped && c == '\\';
    } else if (c == '"') {
        feeder->in_string = true;
    } else if (c == '{' || c == '[') {
        feeder->document->too_deep = ++feeder->depth > DEEPEST_NESTING;
        feeder->document->too_many = ++feeder->objects > MAX_JSON_OBJECTS;
    } else if (c == '}' || c == ']') {
        feeder->closed = --feeder->depth == 0;
    } else if (c == ',') {
        feeder->document->too_many = ++feeder->values > MAX_JSON_VALUES;
    }
}

// The length of a "nan" or "inf", which printf has put into the JSON of both fio and iperf3.
static size_t not_a_number(const char *at)
{
    const size_t sign = *at == '-';
    if (strncasecmp(at + sign, "infinity", 8) == 0)
        return sign + 8;
    return strncasecmp(at + sign, "nan", 3) == 0 || strncasecmp(at + sign, "inf", 3) == 0 ? sign + 3
                                                                                          : 0;
}

// At most one line at a time, so that little is consumed beyond a fault.
static size_t feed(void *buffer, size_t size, void *context)
{
    struct feeder *feeder = context;
    const struct document *document = feeder->document;
    char *const start = buffer;
    char *end = start;
    while (end + strlen("null") < start + size && *feeder->at && !feeder->closed &&
           !document->too_deep && !document->too_many) {
        const char c = *feeder->at;
        const bool odd = !feeder->in_string && (c == '-' || c == '^' || (c & 0xdf) == 'N' ||
                                                (c & 0xdf) == 'I' || c == '\xc2');
        if (odd && not_a_number(feeder->at)) {
            feeder->at += not_a_number(feeder->at);
            end = mempcpy(end, "null", strlen("null"));
        } else if (odd && (text_starts(feeder->at, "^M") || text_starts(feeder->at, "\xc2\xa0"))) {
            feeder->at += 2;
        } else if (c == '\n' && end > start) {
            break;
        } else {
            count_character(feeder, c);
            *end++ = c;
            feeder->at = c == '\n' ? next_line(feeder->at) : feeder->at + 1;
        }
    }
    return (size_t)(end - start);
}

static void read_with(const char *at, size_t flags, struct document *document)
{
    *document = (struct document){0};
    struct feeder feeder = {.document = document, .at = at};
    document->json = json_load_callback(feed, &feeder, flags | JSON_ALLOW_NUL, &document->syntax);
    document->end = feeder.at;
}

void document_read(const char *at, struct document *document)
{
    read_with(at, 0, document);
    // A counter that was never set may be printed as 2^64 - 1.
    if (!document->json && json_error_code(&document->syntax) == json_error_numeric_overflow)
        read_with(at, JSON_DECODE_INT_AS_REAL, document);
}

double document_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : scan_number(json_string_value(value));
}

const char *document_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
