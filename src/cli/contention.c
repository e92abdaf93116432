#include "diagnose/contention/contention.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/contention_live.h"
#include "cli/measuring.h"
#include "cli/output.h"
#include "cli/saving.h"
#include "cli/token_option.h"
#include "cli/trace_option.h"
#include "import/load.h"
#include "jobs/contention/job.h"

#include <limits.h>
#include <stdio.h>

#define MIN_READS_PER_SECOND 0.1
#define MAX_READS_PER_SECOND 200.0
#define MAX_DIRECTORIES 32

struct contention_options {
    struct request request;
    uint64_t pid;
    const char *cgroup, *peer, *token_file, *baseline, *replay;
    double interval_seconds;
    enum trace_mode trace;
    bool probe_commits, matrix, passive;
};

#define OPTIONS_OF struct contention_options
static const struct option_spec option_specs[] = {
    OPTION_TIME("Record for this long (default: until Ctrl-C). With --matrix, the time for which "
                "each load is measured, over all rounds (default: 3s)."),
    OPTION("pid", "PID", read_count, pid,
           "The victim. Its I/O and its children's is not blamed, and their cgroups and threads "
           "are the ones examined.",
           .most = INT_MAX),
    OPTION("cgroup", "NAME", read_text, cgroup,
           "The victim, as a cgroup or systemd unit. It is followed across restarts."),
    OPTION("peer", "HOST[:PORT]", read_text, peer,
           "Also probe or load the path to `ioceil serve`."),
    OPTION_TOKEN_FILE,
    OPTION("baseline", "FILE", read_text, baseline,
           "Judge against this earlier result instead of the run's own quiet level."),
    OPTION("replay", "FILE", read_text, replay,
           "Record nothing, and judge this saved timeline afresh, such as against a --baseline."),
    SWITCH("passive", passive,
           "Do no I/O: watch the counters of every device, or of those under each DIR."),
    OPTION_TRACE(trace),
    SWITCH("probe-commits", probe_commits,
           "Also time four commits a second. Each forces a flush on everyone who uses the disk."),
    OPTION("rate", "N/s", read_rates, request.rates,
           "Probe reads a second on each directory (default: 16/s, or 12/s beside commits)."),
    OPTION("interval", "T", read_duration, interval_seconds,
           "The time between lines, redraws on a terminal, or rewrites of --prometheus (default: "
           "1s)."),
    SWITCH("matrix", matrix,
           "Put each directory and the peer under FULL LOAD, alone and in pairs, to find those "
           "that share a channel."),
    OPTION_TEST(matrix_test_names,
                "With --matrix, the disk loads: seq-read, rand-read, seq-write."),
    OPTION("cpus", "LIST", read_cpus, request.cpus,
           "The CPUs to probe, or with --matrix to load from (default: all that are allowed)."),
    OPTION_ENGINE,
    OPTION_DRY_RUN,
    {0},
};

static int check_matrix(const struct contention_options *options, size_t directories,
                        struct error *error)
{
    const struct {
        bool given;
        const char *flag;
    } for_recordings[] = {
        {options->pid != 0, "--pid"},
        {options->cgroup != NULL, "--cgroup"},
        {options->baseline != NULL, "--baseline"},
        {options->passive, "--passive"},
        {options->trace != TRACE_AUTO, "--trace"},
        {options->probe_commits, "--probe-commits"},
        {options->request.rates.count > 0, "--rate"},
        {options->interval_seconds > 0, "--interval"},
    };
    for (size_t i = 0; i < COUNT_OF(for_recordings); i++)
        if (for_recordings[i].given)
            return REFUSE(error, "%s is for a recording, and --matrix makes none. Leave out one.",
                          for_recordings[i].flag);
    if (directories + (options->peer != NULL) < 2)
        return REFUSE(error, "--matrix needs a pair. Name two directories, or one and --peer.");
    return 0;
}

static int check_recording(const struct contention_options *options, struct error *error)
{
    const struct rate_list *rates = &options->request.rates;
    if (options->passive && (options->peer || options->probe_commits || rates->count > 0))
        return REFUSE(error,
                      "--passive runs no probe. Leave out --peer, --probe-commits and --rate.");
    if (options->pid && options->cgroup)
        return REFUSE(error, "give either --pid or --cgroup as the victim, not both.");
    if (options->request.tests.count > 0)
        return REFUSE(error, "--test chooses the loads of --matrix. Add that, or leave it out.");
    if (options->request.engine == ENGINE_IO_URING)
        return REFUSE(error, "the probes make plain system calls, one at a time. Leave out "
                             "--engine io_uring, which is for --matrix.");
    if (rates->count > 1 || (rates->count == 1 && (rates->items[0].unit != RATE_OPERATIONS ||
                                                   rates->items[0].value < MIN_READS_PER_SECOND ||
                                                   rates->items[0].value > MAX_READS_PER_SECOND)))
        return REFUSE(error, "--rate is the probe's reads a second. Give one, from %g/s to %g/s.",
                      MIN_READS_PER_SECOND, MAX_READS_PER_SECOND);
    if (fmod(options->interval_seconds, MIN_SAMPLE_SECONDS) != 0)
        return REFUSE(error,
                      "samples are 500ms long. Give an --interval that is a multiple of that.");
    return 0;
}

static int check_directories(struct words directories, struct error *error)
{
    if (directories.count > MAX_DIRECTORIES)
        return REFUSE(error, "%zu directories are too many. Name at most %d: one for each disk.",
                      directories.count, MAX_DIRECTORIES);
    for (size_t i = 0; i < directories.count; i++)
        for (size_t j = 0; j < i; j++)
            if (text_equal(directories.items[i], directories.items[j]))
                return REFUSE(error, "%s is named twice. Name each directory once.",
                              directories.items[i]);
    return 0;
}

struct session_output {
    const struct output_options *options;
    struct live_view view;
};

// Once nobody reads the log, as after `| head`, only a file to save is a reason to go on.
static bool show_sample(void *context, struct timeline *timeline)
{
    struct session_output *output = context;
    live_view_update(&output->view, timeline);
    return !ferror(stdout) || output_any_file(output->options);
}

static void save_checkpoint(void *context, struct result *result)
{
    // A pipe or a terminal cannot be written over, so it gets only the final result.
    struct saving saving = saving_plan(((struct session_output *)context)->options);
    saving.files.files[OUTPUT_PROMETHEUS] = NULL; // the live view keeps it fresher
    // A lasting failure is reported by the final save.
    struct error ignored;
    output_save(&saving.files, result, &ignored);
}

static int load_baseline(const struct contention_options *options, struct baseline *baseline,
                         struct error *error)
{
    baseline->name = options->baseline;
    baseline->result = options->baseline ? load_result(options->baseline, NULL, error) : NULL;
    return options->baseline && !baseline->result ? -1 : 0;
}

static int replay(const struct invocation *invocation, struct result *result, struct error *error)
{
    const struct contention_options *options = invocation->options;
    const struct request *request = &options->request;
    if (invocation->operands.count || options->pid || options->cgroup || options->peer ||
        options->passive || options->trace || options->probe_commits || options->matrix ||
        options->interval_seconds > 0 || request->seconds > 0 || request->rates.count ||
        request->tests.count || request->cpus.count || request->engine || request->dry_run)
        return REFUSE(error, "--replay measures nothing, so it takes only --baseline and the "
                             "options for output. Leave out the rest.");
    struct baseline baseline;
    if (load_baseline(options, &baseline, error) < 0)
        return -1;
    struct result *saved = load_result(options->replay, NULL, error);
    const int status =
        saved ? contention_replay(saved, options->replay, &baseline, result, error) : -1;
    result_free(saved);
    result_free(baseline.result);
    return status;
}

static int record(const struct invocation *invocation, struct contention_job *job,
                  struct result *result, struct error *error)
{
    const struct contention_options *options = invocation->options;
    if (load_baseline(options, &job->baseline, error) < 0)
        return -1;
    struct session_output output = {&invocation->output};
    const char *gauges = saving_plan(&invocation->output).files.files[OUTPUT_PROMETHEUS];
    live_view_start(&output.view, options->interval_seconds > 0 ? options->interval_seconds : 1,
                    !invocation->output.json && !invocation->output.quiet, gauges);
    job->victim = (pid_t)options->pid;
    job->victim_cgroup = options->cgroup;
    job->passive = options->passive;
    job->trace = options->trace;
    job->commits = options->probe_commits;
    job->context = &output;
    job->shows_samples = output.view.printing;
    if (output.view.printing || gauges)
        job->on_sample = show_sample;
    if (invocation->output.files[OUTPUT_JSON] || invocation->output.files[OUTPUT_HTML])
        job->on_checkpoint = save_checkpoint;
    const int status = contention_record(job, result, error);
    live_view_end(&output.view);
    result_free(job->baseline.result);
    return status;
}

static int run_contention(const struct invocation *invocation, struct result *result,
                          struct error *error)
{
    static const char *const here[] = {"."};
    const struct contention_options *options = invocation->options;
    if (options->replay)
        return replay(invocation, result, error);
    const struct words directories =
        invocation->operands.count > 0 || options->peer || options->passive
            ? invocation->operands
            : (struct words){here, 1};
    struct token token = {0};
    if (check_directories(directories, error) < 0 ||
        (options->matrix ? check_matrix(options, directories.count, error)
                         : check_recording(options, error)) < 0 ||
        (options->peer && token_load(options->token_file, &token, error) < 0))
        return -1;
    struct contention_job job = {.request = options->request,
                                 .directories = directories.items,
                                 .directory_count = directories.count,
                                 .peer = options->peer,
                                 .token = &token};
    if (!options->matrix)
        return record(invocation, &job, result, error);
    if (!options->request.dry_run && !invocation->output.quiet)
        output_complain("--matrix puts these targets under full load, which slows whatever else "
                        "uses them.");
    return contention_matrix(&job, result, error);
}

const struct command contention_command = {
    .name = "contention",
    .operands = "[DIR...]",
    .summary = "Who is slowing this I/O, and which resources share a channel?",
    .description =
        "Times a few small reads a second on each directory, round trips to a peer and wake-ups on "
        "each CPU, beside the kernel's counters. Each stretch that is slower than the quiet level "
        "gets a cause: a process here, a cgroup rule, a CPU or memory hog, or something outside "
        "this machine. The probes are light enough for production, and -o is saved as the run "
        "goes. --matrix is different: it applies full load.",
    .examples =
        (const char *const[]){
            "ioceil contention /data",
            "ioceil contention /data --pid 812 --time 24h -o day.json",
            "ioceil contention --passive",
            "ioceil contention /data --baseline quiet.json --time 1m",
            "ioceil contention /data /logs --peer vm-4 --matrix",
            NULL,
        },
    .options = option_specs,
    .options_size = sizeof(struct contention_options),
    .on_hosts = true,
    .run = run_contention,
};
