#include "import/text/decode.h"

#include "base/text.h"

#include <stdint.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SNIFFED_BYTES ((size_t)4096)
#define UTF8_PER_BYTE 3 // at most, from any encoding

static bool is_utf8(const char *data, size_t length)
{
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8(NULL, 0, NULL, data, (int32_t)length, &status);
    return status != U_INVALID_CHAR_FOUND && !memchr(data, 0, length);
}

// ICU tells the encoding, and converts from it.
static char *to_utf8(char *data, size_t *length)
{
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    ucsdet_setText(detector, data, (int32_t)*length, &status);
    const UCharsetMatch *match = ucsdet_detect(detector, &status);
    const size_t room = UTF8_PER_BYTE * *length + 1;
    char *text = alloc_zeroed(room, 1);
    *length = (size_t)ucnv_convert("UTF-8", match ? ucsdet_getName(match, &status) : "UTF-8", text,
                                   (int32_t)room, data, (int32_t)*length, &status);
    ucsdet_close(detector);
    free(data);
    return text;
}

static int refuse_container(const char *data, struct error *error)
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
    return 0;
}

static int refuse_binary(const char *data, size_t length, struct error *error)
{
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
    const bool container = refuse_container(data, error) < 0;
    // A guess could spoil text that needs none.
    if (!container && !is_utf8(data, length))
        data = to_utf8(data, &length);
    if (container || refuse_binary(data, length, error) < 0) {
        free(data);
        return NULL;
    }
    tidy(data, length);
    return data;
}
