#include "cli/saving.h"

#include "base/text.h"
#include "cli/output.h"
#include "run/errand.h"

#include <sys/stat.h>

#define SAVING_SECONDS 10.0
#define SECONDS_PER_MEASUREMENT 0.001 // to write out a large cluster's matrix

static bool is_stream(const char *path)
{
    struct stat status;
    return path &&
           (text_starts(path, "/dev/std") || text_starts(path, "/dev/fd/") ||
            text_starts(path, "/proc/") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)));
}

struct saving saving_plan(const struct output_options *options)
{
    struct saving saving = {0};
    (is_stream(options->json_file) ? &saving.streams : &saving.files)->json_file =
        options->json_file;
    (is_stream(options->html_file) ? &saving.streams : &saving.files)->html_file =
        options->html_file;
    return saving;
}

struct parcel {
    const struct output_options *files;
    const struct result *result;
};

// NOLINTNEXTLINE(readability-non-const-parameter): the errand sets the signature
static int save_files(void *data, int *fd, struct error *error)
{
    (void)fd;
    const struct parcel *parcel = data;
    return output_save(parcel->files, parcel->result, error);
}

int saving_finish(const struct saving *saving, const struct result *result, struct error *error)
{
    const struct output_options *files = &saving->files;
    const int status = output_save(&saving->streams, result, error);
    if (!files->json_file && !files->html_file)
        return status;
    struct parcel parcel = {files, result};
    const struct errand errand = {
        .run = save_files,
        .data = &parcel,
        .seconds = SAVING_SECONDS + SECONDS_PER_MEASUREMENT * (double)result->measurements.count,
        .patient = true,
    };
    const enum errand_end end = errand_run(&errand, NULL, error);
    if (end != ERRAND_STALLED)
        return end == ERRAND_DONE ? status : -1;
    const struct error cause = *error;
    return FAIL(error, "cannot save to %s%s%s: %s. Its disk may have stalled; save elsewhere.",
                files->json_file ? files->json_file : "",
                files->json_file && files->html_file ? " or " : "",
                files->html_file ? files->html_file : "", cause.message);
}
