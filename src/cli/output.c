#include "cli/output.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/units.h"
#include "model/json.h"
#include "report/prometheus.h"
#include "report/terminal.h"

#include <unistd.h>

void output_complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = text_vformat(format, arguments);
    va_end(arguments);
    secrets_mask_text(&raw);
    char *text = text_as_printable(raw);
    progress_clear();
    fprintf(stderr, "ioceil: %s\n", text);
    free(text);
    free(raw);
}

static void show_progress(const char *activity, double seconds_left)
{
    char *line = text_as_printable(activity ? activity : "");
    secrets_mask_text(&line);
    if (known(seconds_left))
        text_set(&line, "about %s left: %s", format_seconds(ceil(seconds_left)).text, line);
    // A line that wrapped could not be drawn over.
    fprintf(stderr, "\r%.*s\033[K", (int)terminal_of(stderr).width - 1, line);
    free(line);
}

const char *const output_flags[OUTPUT_FILES] = {"-o", "--html", "--prometheus"};

const char *output_any_file(const struct output_options *options)
{
    for (enum output_file file = 0; file < OUTPUT_FILES; file++)
        if (options->files[file])
            return options->files[file];
    return NULL;
}

int output_prepare(const struct output_options *options, struct error *error)
{
    if (text_equal(options->files[OUTPUT_JSON], "-"))
        return REFUSE(error, "-o needs a file. Use --json to print the result.");
    if (text_equal(options->files[OUTPUT_PROMETHEUS], "-"))
        return REFUSE(error, "--prometheus needs a file. To print the gauges, name /dev/stdout.");
    for (enum output_file file = 0; file < OUTPUT_FILES; file++) {
        const char *path = options->files[file];
        for (enum output_file earlier = 0; path && earlier < file; earlier++)
            if (options->files[earlier] && file_saves_collide(path, options->files[earlier]))
                return REFUSE(error, "%s and %s both name %s. Give each its own file.",
                              output_flags[earlier], output_flags[file], path);
        if (path && file_check_saveable(path, error) < 0)
            return -1;
    }
    if (!options->quiet && isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb"))
        progress_set_display(show_progress);
    return 0;
}

int output_save_report(const char *path, report_writer *write, const struct result *const *results,
                       size_t count, struct error *error)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return FAIL(error, "cannot make %s: out of memory.", path);
    write(stream, results, count);
    fclose(stream);
    const int status = file_save(path, text, length, error);
    free(text);
    return status;
}

int output_save(const struct output_options *options, const struct result *result,
                struct error *error)
{
    int status = 0;
    for (enum output_file file = 0; file < OUTPUT_FILES; file++) {
        const char *path = options->files[file];
        report_writer *write = file == OUTPUT_HTML ? html_write : prometheus_write;
        if (path && (file == OUTPUT_JSON ? result_save(result, path, error)
                                         : output_save_report(path, write, &result, 1, error)) < 0)
            status = -1;
    }
    return status;
}

void output_print(const struct output_options *options, const struct result *result)
{
    progress_clear();
    if (options->json) {
        char *text = schema_to_text(&result_schema, result, true);
        fputs(text, stdout);
        free(text);
    } else if (!options->quiet) {
        text_write(stdout, &result, 1);
    }
    fflush(stdout);
    // Whoever does not see the tables must still learn why the exit status is not 0.
    FOR_EACH (finding, result->findings)
        if (finding->severity == SEVERITY_FAILURE && (options->json || options->quiet))
            output_complain("%s %s", finding->message, finding->advice ? finding->advice : "");
}
