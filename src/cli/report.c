#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "model/json.h"
#include "report/formats.h"
#include "report/prometheus.h"
#include "report/redact.h"

#include <string.h>

enum format {
    FORMAT_ABSENT,
    FORMAT_TEXT,
    FORMAT_HTML,
    FORMAT_MARKDOWN,
    FORMAT_CSV,
    FORMAT_PROMETHEUS,
    FORMAT_JSON,
    FORMAT_COUNT,
};

static const char *const format_names[] = {"",    "text",       "html", "markdown",
                                           "csv", "prometheus", "json", NULL};

struct report_options {
    enum format format;
    bool redact;
    const char *save;
};

#define OPTIONS_OF struct report_options
static const struct option_spec options[] = {
    OPTION("format", "NAME", read_choice, format,
           "text (the default), html, markdown, csv, prometheus or json.", .choices = format_names),
    OPTION("save", "FILE", read_text, save,
           "Write the report to this file, atomically, and not to standard output. Its extension "
           "chooses the format unless --format does."),
    SWITCH("redact", redact, "Replace host names, addresses, paths and command lines."),
    {0},
};

static void json_write(FILE *stream, const struct result *const *results, size_t count)
{
    struct result *merged = schema_copy(&result_schema, results[0]);
    for (size_t i = 1; i < count; i++) {
        // Only results of one command can still be drawn by that command's view.
        if (!text_equal(merged->command, results[i]->command))
            text_set(&merged->command, "report");
        result_absorb(merged, schema_copy(&result_schema, results[i]));
        text_list_free(&merged->command_line);
    }
    if (count > 1)
        result_note(merged, SEVERITY_INFO, "merged", NULL,
                    "Report the original files to see each run.",
                    "This file merges %zu results. Its tables may show only the best of like "
                    "figures, and none if the commands differed.",
                    count);
    char *text = schema_to_text(&result_schema, merged, true);
    fputs(text, stream);
    free(text);
    result_free(merged);
}

static const struct {
    const char *extension;
    report_writer *write;
} formats[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {".txt", text_write},
    [FORMAT_HTML] = {".html", html_write},
    [FORMAT_MARKDOWN] = {".md", markdown_write},
    [FORMAT_CSV] = {".csv", csv_write},
    [FORMAT_PROMETHEUS] = {".prom", prometheus_write},
    [FORMAT_JSON] = {".json", json_write},
};

static const char *extension_of(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && !strchr(dot, '/') ? dot : NULL;
}

static enum format format_of_file(const char *path)
{
    const char *extension = extension_of(path);
    for (enum format format = FORMAT_TEXT; extension && format < FORMAT_COUNT; format++)
        if (strcasecmp(extension, formats[format].extension) == 0)
            return format;
    return extension && strcasecmp(extension, ".htm") == 0 ? FORMAT_HTML : FORMAT_ABSENT;
}

static int check_request(const struct invocation *invocation, struct error *error)
{
    const struct report_options *given = invocation->options;
    const struct output_options *output = &invocation->output;
    if (invocation->operands.count == 0)
        return REFUSE(error,
                      "report needs a file: ioceil report FILE..., or - for standard input.");
    if (output->json && given->format && given->format != FORMAT_JSON && !given->save)
        return REFUSE(error, "--json and --format %s both want standard output. Add --save FILE.",
                      format_names[given->format]);
    if (given->format && given->format != FORMAT_JSON &&
        format_of_file(output->files[OUTPUT_JSON]) == given->format)
        return REFUSE(error, "-o saves JSON, whatever the file's name. Use --save %s.",
                      output->files[OUTPUT_JSON]);
    for (enum output_file file = 0; given->save && file < OUTPUT_FILES; file++)
        if (text_equal(given->save, output->files[file]))
            return REFUSE(error, "two options name %s. Give each its own file.", given->save);
    if (given->save && file_check_saveable(given->save, error) < 0)
        return -1;
    if (extension_of(given->save) && !given->format && !format_of_file(given->save))
        return REFUSE(error,
                      "no format has the extension of %s. Add --format, or use .txt, .html, .md, "
                      ".csv, .prom or .json.",
                      given->save);
    return inputs_check(&invocation->operands, error);
}

static int deliver(const struct invocation *invocation, const struct result_files *inputs,
                   struct error *error)
{
    const struct report_options *given = invocation->options;
    const struct output_options *output = &invocation->output;
    const struct result *const *results = (const struct result *const *)inputs->results.items;
    const size_t count = inputs->results.count;
    const enum format format = given->format ? given->format : format_of_file(given->save);
    report_writer *write = formats[MAX(format, FORMAT_TEXT)].write;
    // --quiet silences the tables, but not a format that was asked for by name.
    if (output->json)
        json_write(stdout, results, count);
    else if (!given->save && (format || !output->quiet))
        write(stdout, results, count);

    const struct {
        const char *path;
        report_writer *write;
    } saves[] = {
        {given->save, write},
        {output->files[OUTPUT_JSON], json_write},
        {output->files[OUTPUT_PROMETHEUS], prometheus_write},
        {output->files[OUTPUT_HTML], html_write},
    };
    for (size_t i = 0; i < COUNT_OF(saves); i++)
        if (saves[i].path &&
            output_save_report(saves[i].path, saves[i].write, results, count, error) < 0)
            return -1;
    return 0;
}

static int run_report(const struct invocation *invocation, struct result *result,
                      struct error *error)
{
    (void)result;
    const struct report_options *given = invocation->options;
    if (check_request(invocation, error) < 0)
        return -1;
    struct result_files inputs = {0};
    int status = inputs_load(&invocation->operands, &inputs, error);
    if (status == 0)
        status = inputs_check_loaded(&inputs, &invocation->output, given->save, error);
    if (status == 0 && given->redact)
        redact_results(inputs.results.items, inputs.results.count);
    if (status == 0)
        status = deliver(invocation, &inputs, error);
    result_files_free(&inputs);
    return status;
}

const struct command report_command = {
    .name = "report",
    .operands = "FILE...",
    .summary = "Saved results as text, HTML, Markdown, CSV or Prometheus metrics.",
    .description = "Draws saved results, or anything that `ioceil import` reads. Several files, or "
                   "a directory of them, become one report. - is standard input.",
    .examples =
        (const char *const[]){
            "ioceil report survey.json --save survey.html",
            "ioceil report survey.json check.json --format markdown --redact",
            "ioceil report survey.json --save /var/lib/prometheus/node-exporter/ioceil.prom",
            NULL,
        },
    .options = options,
    .options_size = sizeof(struct report_options),
    .prints_itself = true,
    .run = run_report,
};
