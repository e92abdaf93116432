#include "jobs/ingest/workload.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"
#include "import/text/size_list.h"
#include "model/ingest_detail.h"
#include "stats/summary.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SAMPLE_MAX_BYTES (8 * MIB)
#define GOLDEN_SHARE 0.6180339887

// Only looks at names and sizes: no file is opened, and no link below the top is followed.
static int walk_tree(const char *root, struct number_list *sizes, struct error *error)
{
    char *roots[] = {text_copy(root), NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    int status = walk ? 0 : REFUSE(error, "cannot list %s: %s.", root, strerror(errno));
    progress_activity("listing %s", root);
    for (const FTSENT *entry; status == 0 && (entry = fts_read(walk));) {
        const bool unreadable = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                                (entry->fts_info == FTS_NS && entry->fts_errno != ENOENT);
        if (interrupt_signal())
            status = FAIL(error, "interrupted");
        else if (unreadable)
            status = REFUSE(error, "cannot list %s: %s. Name a tree that you can read in full.",
                            entry->fts_path, strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F)
            LIST_PUSH(*sizes, (double)entry->fts_statp->st_size);
        progress_tick();
    }
    if (walk)
        fts_close(walk);
    free(roots[0]);
    return status;
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        const size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// A short rung sees only the start of the workload. Golden-ratio strides through the sorted sizes
// make every stretch of it like the whole.
static void deal_sizes(struct number_list *sizes, struct workload *workload)
{
    if (sizes->count == 0)
        return;
    qsort(sizes->items, sizes->count, sizeof *sizes->items, compare_numbers);
    size_t stride = (size_t)((double)sizes->count * GOLDEN_SHARE);
    while (common_divisor(sizes->count, stride) != 1)
        stride++;
    for (size_t i = 0, at = sizes->count - 1; i < sizes->count; i++) {
        LIST_PUSH(workload->sizes, (uint64_t)fmin(sizes->items[at], 2.0 * OBJECT_MAX_BYTES));
        at = (at + stride) % sizes->count;
    }
}

static int take_sizes(struct workload *workload, const char *path, struct error *error)
{
    struct stat kind;
    struct number_list sizes = {0};
    const bool tree = strcmp(path, "-") != 0 && stat(path, &kind) == 0 && S_ISDIR(kind.st_mode);
    const int status = tree ? walk_tree(path, &sizes, error) : size_list_load(path, &sizes, error);
    deal_sizes(&sizes, workload);
    free(sizes.items);
    if (status < 0)
        return -1;
    workload->objects = workload->sizes.count;
    if (workload_largest(workload) == 0)
        return REFUSE(error,
                      "cannot take sizes from %s: it has no %s above 0 bytes. Name a tree of "
                      "files, or a list with one size on each line.",
                      path, tree ? "file" : "size");
    return 0;
}

static int take_sample(struct content *content, const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    int number = file ? 0 : errno;
    if (file) {
        content->pattern = alloc_zeroed(SAMPLE_MAX_BYTES, 1);
        content->bytes = fread(content->pattern, 1, SAMPLE_MAX_BYTES, file);
        number = ferror(file) ? errno : 0;
        fclose(file);
    }
    if (number)
        return REFUSE(error,
                      "cannot read the sample %s: %s. Name a file like those that you store.", path,
                      strerror(number));
    if (content->bytes < CONTENT_MIN_BYTES)
        return REFUSE(error,
                      "cannot use the sample %s: repeating only %s would make it compress too "
                      "well. Join several files to make at least %s.",
                      path, format_size((double)content->bytes).text,
                      format_size(CONTENT_MIN_BYTES).text);
    return 0;
}

int workload_make(struct workload *workload, const struct workload_options *options,
                  struct error *error)
{
    *workload = (struct workload){
        .sizes_from = options->sizes_from, .sample = options->sample, .layout = options->layout};
    if (options->sizes_from) {
        if (take_sizes(workload, options->sizes_from, error) < 0)
            return -1;
    } else {
        LIST_PUSH(workload->sizes,
                  options->object_bytes ? options->object_bytes : WORKLOAD_DEFAULT_BYTES);
        workload->count_is_ours = !options->objects;
        workload->objects = options->objects ? options->objects : WORKLOAD_DEFAULT_OBJECTS;
    }
    if (workload_largest(workload) > OBJECT_MAX_BYTES)
        return REFUSE(error, "cannot make an object of more than %s. Give smaller sizes.",
                      format_size(OBJECT_MAX_BYTES).text);
    if (!options->sample)
        workload->content = content_compressible(options->compressibility);
    else if (take_sample(&workload->content, options->sample, error) < 0)
        return -1;
    workload->compressibility = content_compressibility(&workload->content);
    return 0;
}

void workload_free(struct workload *workload)
{
    free(workload->sizes.items);
    free(workload->content.pattern);
    *workload = (struct workload){0};
}

// There is either one size, or one for each object.
static double repeats(const struct workload *workload)
{
    return (double)workload->objects / (double)workload->sizes.count;
}

double workload_bytes(const struct workload *workload)
{
    double bytes = 0;
    FOR_EACH (size, workload->sizes)
        bytes += (double)size;
    return bytes * repeats(workload);
}

double workload_footprint(const struct workload *workload)
{
    double bytes = 0;
    FOR_EACH (size, workload->sizes)
        bytes += workload_object_footprint(workload, size);
    return bytes * repeats(workload);
}

uint64_t workload_largest(const struct workload *workload)
{
    uint64_t largest = 0;
    FOR_EACH (size, workload->sizes)
        largest = MAX(largest, size);
    return largest;
}

int workload_workers(const struct workload *workload, uint64_t asked, unsigned usual,
                     unsigned *workers, struct error *error)
{
    if (asked > workload->objects)
        return REFUSE(error,
                      "cannot keep %.0f workers busy with %.0f object%s. Use fewer --workers or "
                      "more --objects.",
                      (double)asked, (double)workload->objects, plural((double)workload->objects));
    *workers = (unsigned)(asked ? asked : MIN(usual, workload->objects));
    return 0;
}

struct measurement *workload_measurement(const struct workload *workload, unsigned workers)
{
    const double bytes = workload_bytes(workload);
    struct measurement *measurement = schema_new(&measurement_schema);
    measurement->workers = measurement->clients = workers;
    measurement->objects = workload->objects;
    measurement->object_bytes = (uint64_t)fmax(1, round(bytes / (double)workload->objects));
    measurement->ingest = schema_new(&ingest_detail_schema);
    measurement->ingest->workload_bytes = bytes;
    measurement->ingest->sizes_from = text_copy(workload->sizes_from);
    measurement->ingest->sample = text_copy(workload->sample);
    measurement->ingest->compressibility = workload->compressibility;
    return measurement;
}

char *workload_describe(const struct workload *workload)
{
    const double objects = (double)workload->objects;
    return text_format("%.0f object%s of %s%s", objects, plural(objects),
                       format_size(workload_bytes(workload) / objects).text,
                       workload->sizes.count > 1 ? " on average" : "");
}
