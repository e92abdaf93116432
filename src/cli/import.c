#include "base/text.h"
#include "cli/command.h"
#include "import/load.h"
#include "model/source.h"

#include <unistd.h>

#define OPTIONS_OF struct load_options
static const struct option_spec options[] = {
    OPTION("bytes", "SIZE", read_size, transfer_bytes,
           "The size of a transfer that `time` measured, such as 5000MiB."),
    {0},
};

static int run_import(const struct invocation *invocation, struct result *result,
                      struct error *error)
{
    static const char *const standard_input[] = {"-"};
    const struct load_options *chosen = invocation->options;
    struct words files = invocation->operands;
    if (files.count == 0 && isatty(STDIN_FILENO))
        return REFUSE(error, "import needs a file. Name one, or give - and paste the text.");
    if (files.count == 0)
        files = (struct words){standard_input, 1};
    if (load_all(result, files.items, files.count, chosen, error) < 0)
        return -1;

    bool timed = false;
    FOR_EACH (run, result->measurements)
        timed |= run->source && text_equal(run->source->tool, "time");
    if (chosen->transfer_bytes && !timed)
        result_note(result, SEVERITY_WARNING, "unused-option", NULL, NULL,
                    "--bytes was not used: no figure here comes from `time` alone.");
    return 0;
}

const struct command import_command = {
    .name = "import",
    .operands = "FILE...",
    .summary = "Read dd, iperf, fio, BenchTool, dstat and CSV figures as a result.",
    .description =
        "Finds every run in each file by its content: the output of dd, time, iperf, iperf3, fio, "
        "Fedora BenchTool, dstat and dool, a table of runs with columns such as name, objects, "
        "size and duration_ms, or notes with 'Size:' and 'Duration:' lines. Prompts, prose and "
        "mail quoting may stand between them. Rates are recomputed from bytes and time, and the "
        "printed rate is kept beside them. A FILE of - is standard input. A file may hold up to "
        "256 MiB and 250000 runs, and JSON may be nested 64 deep.",
    .examples = (const char *const[]){"ioceil import dd.txt iperf.log runs.csv -o figures.json",
                                      "ioceil import netcat.txt --bytes 5000MiB", NULL},
    .options = options,
    .options_size = sizeof(struct load_options),
    .run = run_import,
};
