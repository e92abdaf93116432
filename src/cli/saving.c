#include "cli/saving.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "process/helper.h"
#include "report/views.h"

#include <string.h>
#include <sys/stat.h>

#define LARGEST_PLAN ((size_t)16 << 20)
#define SAVING_SECONDS 10.0
#define SECONDS_PER_MEASUREMENT 0.001 // to write out a large cluster's matrix

struct saving saving_plan(const struct output_options *options)
{
    struct saving saving = {0};
    for (enum output_file file = 0; file < OUTPUT_FILES; file++) {
        const char *path = options->files[file];
        (path && file_is_stream(path) ? &saving.streams : &saving.files)->files[file] = path;
    }
    return saving;
}

struct parcel {
    const struct output_options *files;
    const struct result *result;
};

static int save_files(void *data, struct error *error)
{
    const struct parcel *parcel = data;
    return output_save(parcel->files, parcel->result, error);
}

// Adding --dry-run to a usual command must not cost the last result. NULL if the file is spared.
static const char *unless_spared(const char *path, const char *mark_of_plan)
{
    struct stat status;
    if (!path || stat(path, &status) < 0 || status.st_size == 0)
        return path;
    struct error unreadable;
    size_t length;
    char *text = file_read(path, LARGEST_PLAN, &length, &unreadable);
    const bool holds_plan = text && mark_of_plan && strstr(text, mark_of_plan);
    free(text);
    if (!holds_plan)
        output_complain("this is a dry run, so %s is left as it is.", path);
    return holds_plan ? path : NULL;
}

int saving_finish(const struct saving *saving, const struct result *result, struct error *error)
{
    struct output_options chosen = saving->files;
    static const char *const marks_of_plan[OUTPUT_FILES] = {"\"plans\":", DRY_RUN_WORDS};
    for (enum output_file file = 0; result->plans.count > 0 && file < OUTPUT_FILES; file++)
        chosen.files[file] = unless_spared(chosen.files[file], marks_of_plan[file]);
    const struct output_options *files = &chosen;
    const int status = output_save(&saving->streams, result, error);
    if (!output_any_file(files))
        return status;
    struct parcel parcel = {files, result};
    const struct helper_call call = {
        .run = save_files,
        .data = &parcel,
        .seconds = SAVING_SECONDS + SECONDS_PER_MEASUREMENT * (double)result->measurements.count,
        .patient = true,
    };
    const enum helper_end end = helper_call(&call, error);
    if (end != HELPER_STALLED)
        return end == HELPER_DONE ? status : -1;
    const struct error cause = *error;
    char *paths = NULL;
    for (enum output_file file = 0; file < OUTPUT_FILES; file++)
        if (files->files[file])
            text_append(&paths, "%s%s", paths ? " or " : "", files->files[file]);
    error_set(error, ERROR_UNFINISHED,
              "cannot save to %s: %s. Its disk may have stalled; save elsewhere.", paths,
              cause.message);
    free(paths);
    return -1;
}
