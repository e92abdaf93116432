// The body of every importer's fuzz target.
#pragma once

#include "base/text.h"
#include "import/importer.h"
#include "import/text/decode.h"
#include "target.h"

#include <assert.h>

// Whatever the input, a run says where it came from, claims no proof, and has no rate if it failed.
static inline void check_runs(const struct result *result)
{
    FOR_EACH (run, result->measurements) {
        assert(run->id && run->source && run->source->tool && run->source->line > 0);
        assert(run->trust == TRUST_UNVERIFIED || run->trust == TRUST_SUSPECT);
        assert(!(run->bytes_per_second < 0) && !(run->ops_per_second < 0));
        assert(!run->incomplete || (!known(run->bytes_per_second) && !result->complete));
    }
}

static inline int fuzz_importers(const uint8_t *data, size_t size,
                                 const struct importer *const *importers)
{
    struct error error;
    char *text = decode_text(text_copy_part((const char *)data, size), size, &error);
    if (!text)
        return 0;
    struct import_context import;
    import_start(&import, "fuzz", &error);
    transcript_read(&import, text, importers, size % 2 ? 1000000 : 0);
    free(text);
    struct result *result = import_finish(&import);
    if (result)
        check_runs(result);
    result_free(result);
    return 0;
}
