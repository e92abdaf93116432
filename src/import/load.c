#include "import/load.h"

#include "base/file.h"
#include "base/text.h"
#include "import/importer.h"
#include "import/text/decode.h"
#include "import/text/document.h"

#include <string.h>

// A line goes to the first that knows it, so the looser formats come last.
static const struct importer *const importers[] = {
    &saved_importer,
    &dstat_importer,
    &fio_importer,
    &iperf3_importer,
    &iperf2_importer,
    &benchtool_importer,
    &iostat_importer,
    &rsync_importer,
    &rclone_importer,
    &warp_importer,
    &pgbench_importer,
    &ioping_importer,
    &pg_test_fsync_importer,
    &dd_importer,
    &time_importer,
    &durations_importer,
    &table_importer,
    &notes_importer,
    NULL,
};

static void explain_nothing_found(const char *name, const struct result *result, bool blank,
                                  struct error *error)
{
    const struct finding *skipped = result_find(result, "skipped-run", NULL);
    if (!skipped)
        skipped = result_find(result, "unread-rate", NULL);
    if (skipped)
        error_set(error, ERROR_REFUSED, "found no figure that can be used. %s %s", skipped->message,
                  skipped->advice ? skipped->advice : "");
    else if (blank)
        error_set(error, ERROR_REFUSED,
                  "cannot read %s: it is empty. dd and time print on standard error, so save "
                  "their output with 2>&1.",
                  name);
    else
        error_set(error, ERROR_REFUSED,
                  "cannot read %s: found no figures. Looked for a saved result; the output of dd, "
                  "time, iperf, iperf3, fio, iostat, dstat, dool, ioping, pg_test_fsync, rsync, "
                  "rclone, warp, pgbench or BenchTool; a CSV table with columns "
                  "such as name, objects, size and duration; and notes with 'Size:' and "
                  "'Duration:' lines. See 'ioceil import --help'.",
                  name);
}

// A result just as ioceil saved it needs only one pass. Anything else, and every fault, is left to
// the importers.
static struct result *try_as_saved(const char *text)
{
    struct error ignored;
    if (*text != '{' || !text_starts(text + 1 + strspn(text + 1, " \n"), "\"format\"") ||
        !document_is_modest(text))
        return NULL;
    return result_parse(text, strlen(text), &ignored);
}

static struct result *import_text(const char *name, char *text, const struct load_options *options,
                                  struct error *error)
{
    const bool blank = text[strspn(text, " \t\r\n")] == '\0';
    struct import_context import;
    import_start(&import, name, error);
    transcript_read(&import, text, importers, options ? options->transfer_bytes : 0);
    const bool found = import.runs.count + import.saved.count > 0;
    struct result *result = import_finish(&import);
    if (!result || found)
        return result;
    explain_nothing_found(name, result, blank, error);
    result_free(result);
    return NULL;
}

static struct result *load_owned(const char *name, char *data, size_t length,
                                 const struct load_options *options, struct error *error)
{
    char *text = decode_text(data, length, error);
    if (!text) {
        error_prefix(error, "cannot read %s", name);
        return NULL;
    }
    struct result *result = try_as_saved(text);
    if (!result)
        result = import_text(name, text, options, error);
    free(text);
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

int load_all(struct result *into, const char *const *paths, size_t count,
             const struct load_options *options, struct error *error)
{
    LIST(struct result *) loaded = {0};
    for (size_t i = 0; i < count && loaded.count == i; i++) {
        struct result *result = load_result(paths[i], options, error);
        if (result)
            LIST_PUSH(loaded, result);
    }
    const bool all = loaded.count == count;
    if (all)
        durations_join(loaded.items, loaded.count);
    FOR_EACH (result, loaded) {
        if (all)
            result_absorb(into, result);
        else
            result_free(result);
    }
    free(loaded.items);
    return all ? 0 : -1;
}
