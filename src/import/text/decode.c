#include "import/text/decode.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SNIFFED_BYTES ((size_t)4096)
#define REPLACEMENT 0xfffd

enum encoding {
    ENCODING_BYTES,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
};

static char *put_utf8(char *end, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *end++ = (char)(leads[more] | code >> (6 * more));
    for (int i = more - 1; i >= 0; i--)
        *end++ = (char)(0x80 | (code >> (6 * i) & 0x3f));
    return end;
}

// Without a mark, UTF-16 shows as a zero in every other byte.
static enum encoding encoding_of(const unsigned char *data, size_t length)
{
    if (length >= 2 && data[0] == 0xff && data[1] == 0xfe)
        return ENCODING_UTF16_LE;
    if (length >= 2 && data[0] == 0xfe && data[1] == 0xff)
        return ENCODING_UTF16_BE;
    const size_t pairs = MIN(length, SNIFFED_BYTES) / 2;
    size_t little = 0;
    size_t big = 0;
    for (size_t i = 0; i < pairs; i++) {
        little += data[2 * i] && !data[2 * i + 1];
        big += !data[2 * i] && data[2 * i + 1];
    }
    if (MAX(little, big) * 2 <= pairs)
        return ENCODING_BYTES;
    return little > big ? ENCODING_UTF16_LE : ENCODING_UTF16_BE;
}

static char *from_utf16(const unsigned char *data, size_t *length, enum encoding encoding)
{
    const size_t high = encoding == ENCODING_UTF16_LE;
    char *text = alloc_resize(NULL, *length / 2 * 3 + 1, 1);
    char *end = text;
    for (size_t i = 0; i + 2 <= *length; i += 2) {
        uint32_t code = (uint32_t)data[i + high] << 8 | data[i + 1 - high];
        if (code >> 10 == 0x36 && i + 4 <= *length && data[i + 2 + high] >> 2 == 0x37) {
            i += 2;
            code =
                0x10000 + ((code & 0x3ff) << 10 | (data[i + high] & 3U) << 8 | data[i + 1 - high]);
        }
        end = put_utf8(end, code >> 11 == 0x1b ? REPLACEMENT : code);
    }
    *end = '\0';
    *length = (size_t)(end - text);
    return text;
}

static int refuse_binary(const char *data, size_t length, struct error *error)
{
    static const struct {
        const char *magic, *kind, *remedy;
    } kinds[] = {
        {"PK\3\4", "a spreadsheet or a zip archive", "Save the sheet as CSV, or unpack it."},
        {"\xd0\xcf\x11\xe0", "an Excel or Word file", "Save it as CSV or plain text."},
        {"%PDF-", "a PDF", "Copy its text into a file."},
        {"\x1f\x8b", "compressed with gzip", "Pipe it through zcat and name the file as -."},
        {"\xfd"
         "7zXZ",
         "compressed with xz", "Pipe it through xzcat and name the file as -."},
        {"\x28\xb5\x2f\xfd", "compressed with zstd", "Pipe it through zstdcat and name it as -."},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts(data, kinds[i].magic))
            return REFUSE(error, "it is %s. %s", kinds[i].kind, kinds[i].remedy);
    const size_t sniffed = MIN(length, SNIFFED_BYTES);
    size_t controls = 0;
    for (size_t i = 0; i < sniffed; i++)
        controls += (unsigned char)data[i] < '\a' || (data[i] > '\r' && data[i] < '\x1a');
    if (controls > 4 && controls * 20 > sniffed)
        return REFUSE(error, "it is not text. Name a saved result, a table or a tool's output.");
    return 0;
}

// The length of the colour, cursor or title sequence that starts at this ESC.
static size_t escape_length(const char *at)
{
    if (at[1] == '[') {
        const size_t length = 2 + strspn(at + 2, "0123456789;:?<=>! ");
        return length + (at[length] >= '@' && at[length] <= '~');
    }
    if (at[1] == ']') {
        const size_t length = 2 + strcspn(at + 2, "\a\033\r\n");
        return length + (at[length] == '\a');
    }
    if (at[1] == '(' && at[2] == 'B')
        return 3;
    return 1 + (at[1] == '\\' || at[1] == '=' || at[1] == '>');
}

// A CR alone ends a line only in a file without LF. Elsewhere it starts a progress line afresh, and
// is kept so that line numbers stay those of an editor.
static void tidy(char *text, size_t length)
{
    const bool has_lf = memchr(text, '\n', length) != NULL;
    const char *const stop = text + length;
    char *end = text;
    for (const char *at = text; at < stop;) {
        if (*at == '\r') {
            const size_t run = strspn(at, "\r");
            if (!has_lf)
                end = (char *)memset(end, '\n', run) + run;
            else if (at[run] != '\n')
                *end++ = '\r';
            at += run;
        } else if (*at == '\033') {
            at += escape_length(at);
        } else if (*at == BYTE_ORDER_MARK[0] && text_starts(at, BYTE_ORDER_MARK) &&
                   (end == text || end[-1] == '\n')) {
            // Files that were joined each bring their own.
            at += strlen(BYTE_ORDER_MARK);
        } else if (*at == '\0' || *at == '\x1a') {
            at++;
        } else {
            *end++ = *at++;
        }
    }
    *end = '\0';
}

char *decode_text(char *data, size_t length, struct error *error)
{
    const enum encoding encoding = encoding_of((unsigned char *)data, length);
    if (encoding != ENCODING_BYTES) {
        char *text = from_utf16((unsigned char *)data, &length, encoding);
        free(data);
        data = text;
    }
    if (refuse_binary(data, length, error) < 0) {
        free(data);
        return NULL;
    }
    tidy(data, length);
    return data;
}

char *decode_legacy(const char *text)
{
    // Where Windows-1252 differs from Latin-1: bytes 0x80 to 0x9f.
    static const uint16_t windows[32] = {
        0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021, 0x2c6,  0x2030, 0x160,
        0x2039, 0x152,  0x8d,   0x17d,  0x8f,   0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    char *copy = text_as_utf8(text);
    if (text_equal(copy, text))
        return copy;
    char *end = copy = alloc_resize(copy, strlen(text) * 3 + 1, 1);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        end = put_utf8(end, *at >> 5 == 4 ? windows[*at - 0x80] : *at);
    *end = '\0';
    return copy;
}
