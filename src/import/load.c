#include "import/load.h"

#include "base/file.h"
#include "base/text.h"
#include "import/decode.h"

static struct result *load_owned(const char *name, char *data, size_t length,
                                 const struct load_options *options, struct error *error)
{
    (void)options;
    char *text = decode_text(data, length, error);
    struct result *result = text ? result_parse(text, __builtin_strlen(text), error) : NULL;
    free(text);
    if (!result)
        error_prefix(error, "cannot read %s", name);
    return result;
}

struct result *load_bytes(const char *name, const void *data, size_t length,
                          const struct load_options *options, struct error *error)
{
    return load_owned(name, text_copy_part(data, length), length, options, error);
}

struct result *load_result(const char *path, const struct load_options *options,
                           struct error *error)
{
    size_t length;
    char *data = file_read(path, LOAD_LARGEST_BYTES, &length, error);
    const char *name = text_equal(path, "-") ? "standard input" : path;
    return data ? load_owned(name, data, length, options, error) : NULL;
}
