// The course of every command: parse, run, report, choose the exit status.
#include "cli/command.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/saving.h"
#include "jobs/hosts/launcher.h"
#include "process/oom.h"
#include "run/shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIN_DESCRIPTORS 32

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_REFUSED = 2,
    EXIT_UNFINISHED = 3,
    EXIT_SIGNALLED = 128,
};

static int complain(const struct error *error)
{
    output_complain("%s", error->message);
    return error->kind == ERROR_REFUSED ? EXIT_REFUSED : EXIT_UNFINISHED;
}

static int status_of(const struct result *result)
{
    if (!result->complete)
        return EXIT_UNFINISHED;
    FOR_EACH (finding, result->findings)
        if (finding->severity == SEVERITY_FAILURE)
            return EXIT_FAILED;
    return result_find(result, "undecided", NULL) ? EXIT_UNFINISHED : EXIT_DONE;
}

int invocation_run(const struct invocation *invocation, struct result *result, struct error *error)
{
    const struct command *command = invocation->command;
    const uint64_t start_ns = clock_ns();
    const bool failed =
        (invocation->hosts.hosts ? hosts_run : command->run)(invocation, result, error) < 0;
    const bool interrupted = interrupt_signal() != 0;
    if (command->prints_itself)
        return failed ? -1 : 0;
    if (failed && !interrupted && error->kind == ERROR_REFUSED && result->measurements.count == 0)
        return -1;
    result->seconds = seconds_since(start_ns);
    result->complete = result->complete && !failed && !interrupted;
    if (failed && !interrupted && !shortage_note(result, NULL, command->name, error))
        result_note(result, SEVERITY_FAILURE, "unfinished", NULL, NULL, "%s", error->message);
    result_mask_secrets(result);
    return 0;
}

static int run_and_report(const struct invocation *invocation, struct result *result)
{
    const struct saving saving = saving_plan(&invocation->output);
    struct error error;
    if (invocation_run(invocation, result, &error) < 0)
        return complain(&error);
    if (invocation->command->prints_itself)
        return status_of(result);
    // Printed first: the file may be on the very disk that has stalled.
    output_print(&invocation->output, result);
    if (saving_finish(&saving, result, &error) < 0) {
        complain(&error);
        return EXIT_UNFINISHED;
    }
    return status_of(result);
}

// With fewer, it could not read the machine's own files, and would misjudge it for that.
static int check_descriptors(struct error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= MIN_DESCRIPTORS)
        return 0;
    limit.rlim_cur = MIN_DESCRIPTORS;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        return 0;
    error_set_limit(error, EMFILE, "cannot work with so few descriptors");
    return -1;
}

static int run(const struct invocation *invocation)
{
    struct error error;
    if (check_descriptors(&error) < 0 || inputs_check_outputs(invocation, &error) < 0 ||
        output_prepare(&invocation->output, &error) < 0)
        return complain(&error);
    interrupt_catch();
    struct result *result = result_new(invocation->command->name);
    for (size_t i = 0; i < invocation->typed.count; i++)
        text_list_add(&result->command_line, i == 0 ? "ioceil" : invocation->typed.items[i]);
    const int status = run_and_report(invocation, result);
    result_free(result);
    return interrupt_signal() ? EXIT_SIGNALLED + interrupt_signal() : status;
}

static int dispatch(struct words typed)
{
    const char *first = typed.count > 1 ? typed.items[1] : NULL;
    const bool help =
        text_equal(first, "help") || text_equal(first, "--help") || text_equal(first, "-h");
    if (!first || (help && typed.count == 2)) {
        help_overview(first ? stdout : stderr);
        return first ? EXIT_DONE : EXIT_REFUSED;
    }
    if (text_equal(first, "--version") || text_equal(first, "version") || text_equal(first, "-V")) {
        puts("ioceil " IOCEIL_VERSION);
        return EXIT_DONE;
    }
    struct error error;
    if (text_equal(first, AGENT_COMMAND) && typed.count == 2)
        return hosts_serve_as_agent(&error) < 0 ? complain(&error) : EXIT_DONE;
    if (help)
        typed = (struct words){typed.items + 1, 2};

    struct invocation invocation;
    int status = EXIT_DONE;
    if (invocation_parse(&invocation, typed, &error) < 0)
        status = complain(&error);
    else if (help || invocation.output.help)
        help_command(stdout, invocation.command);
    else
        status = run(&invocation);
    invocation_free(&invocation);
    return status;
}

// A socket or a scratch file that took the number of a closed stream would be written to as that
// stream, and closed in every child. The stand-in fails each read and write, as the stream did.
static void hold_standard_streams(void)
{
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int command_main(struct words typed)
{
    // Only for the widths of characters: all text is UTF-8, and numbers never follow the locale.
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    hold_standard_streams();
    oom_rank_self(OOM_PARENT);
    secrets_learn(typed.items, typed.count);
    const int status = dispatch(typed);
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return status;
    output_complain("cannot write the output: %s.", strerror(errno));
    return status ? status : EXIT_UNFINISHED;
}
