#include "jobs/explain/watch.h"
#include "cli/command.h"
#include "cli/trace_option.h"

#include <limits.h>

#define OPTIONS_OF struct watch_job
static const struct option_spec options[] = {
    OPTION("pid", "PID", read_count, pid, "Watch this process and its descendants.",
           .most = INT_MAX),
    OPTION("cgroup", "NAME", read_text, cgroup,
           "Watch this cgroup or systemd unit, also across restarts."),
    OPTION("time", "T", read_duration, seconds,
           "Stop after this long; a command still running gets SIGTERM (default: when it ends)."),
    OPTION_TRACE(trace),
    {0},
};

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    struct watch_job *job = invocation->options;
    job->command = invocation->program.items;
    job->command_words = invocation->program.count;
    job->divert_output = invocation->output.json;
    if (!job->pid && !job->cgroup && !job->command_words)
        return REFUSE(error,
                      "watch needs something to watch: -- COMMAND, --pid PID or --cgroup NAME.");
    return watch_job_check(job, error) < 0 || !watch_job_run(job, result, error) ? -1 : 0;
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Record what an application and the system do, second by second.",
    .description =
        "Runs a command, or follows a running process, with all its descendants. It records where "
        "each thread's time went, the bytes that it moved, and the state of its devices and of "
        "the machine. It takes under 1% of a core, and needs no root for your own processes. With "
        "--json, the command's output goes to standard error.",
    .examples = (const char *const[]){"ioceil watch -- tar czf backup.tgz /data",
                                      "ioceil watch --pid 812 --time 30s -o server.json", NULL},
    .options = options,
    .options_size = sizeof(struct watch_job),
    .runs_program = true,
    .run = run,
};
