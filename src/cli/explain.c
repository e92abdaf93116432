#include "diagnose/explain/explain.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/token_option.h"
#include "cli/trace_option.h"
#include "import/load.h"
#include "jobs/explain/job.h"
#include "jobs/explain/watch.h"
#include "run/request.h"

#include <limits.h>

#define DEFAULT_PID_SECONDS 10
#define LONGEST_PID_SECONDS 60
// Typed figures may disagree by this much, for rounding.
#define ROUNDING_SHARE 0.02

struct explain_options {
    struct rate disk, net, net_per_node;
    struct rate_list app_rates;
    uint64_t app_bytes, object_bytes, clients, nodes, replicas;
    double app_seconds, app_cpu_share, app_latency_seconds;
    const char *name, *data, *peer, *token_file;
    bool reads, measure;
    struct repeated what_if;
    struct load_options load;
    struct watch_job watch;
};

static int read_disk_rate(const struct option_spec *option, const char *text, void *member,
                          struct error *error)
{
    struct rate *rate = member;
    if (parse_rate(text, rate, error) == 0 && rate->unit == RATE_OPERATIONS && rate->value > 0)
        return 0;
    return read_byte_rate(option, text, member, error);
}

#define OPTIONS_OF struct explain_options
static const struct option_spec option_specs[] = {
    OPTION("disk", "RATE", read_disk_rate, disk,
           "The ceiling of one node's disk: 119MB/s or 3000IOPS."),
    OPTION("net", "RATE", read_byte_rate, net, "The ceiling of a link that all the data crosses."),
    OPTION("net-per-node", "RATE", read_byte_rate, net_per_node,
           "The ceiling of each node's own link."),
    OPTION("app-rate", "RATE", read_rates, app_rates, "The application's rate: 6MB/s or 2000/s."),
    OPTION("app-bytes", "S", read_size, app_bytes, "The bytes that it moved."),
    OPTION("app-time", "T", read_duration, app_seconds, "The time that it took."),
    OPTION("app-cpu", "PERCENT", read_percent, app_cpu_share,
           "Its share of the CPU that it could use."),
    OPTION("app-latency", "T", read_duration, app_latency_seconds,
           "The mean latency of its requests."),
    OPTION("object-size", "S", read_size, object_bytes, "The size of a request or object."),
    OPTION("clients", "N", read_count, clients, "The clients that loaded it."),
    OPTION("nodes", "N", read_count, nodes, "The machines that served it."),
    OPTION("replicas", "N", read_count, replicas, "The copies that it keeps of each object."),
    SWITCH("reads", reads, "It reads and serves data (default: it receives and writes)."),
    OPTION("data", "DIR", read_text, data, "Where its data lives, to choose or measure the disk."),
    OPTION("name", "NAME", read_text, name, "What to call a run that is typed or watched."),
    OPTION("bytes", "S", read_size, load.transfer_bytes,
           "The size of a transfer that `time` measured in a FILE."),
    OPTION("pid", "PID", read_count, watch.pid, "Watch this process and its descendants.",
           .most = INT_MAX),
    OPTION("cgroup", "NAME", read_text, watch.cgroup,
           "Watch this cgroup or systemd unit, also across restarts."),
    OPTION("time", "T", read_duration, watch.seconds,
           "Watch for this long (default: 10s for --pid or --cgroup; a command, until it ends)."),
    OPTION_TRACE(watch.trace),
    SWITCH("measure", measure, "Measure the ceilings that are missing, after any watching."),
    OPTION("peer", "HOST", read_text, peer,
           "With --measure: the `ioceil serve` at the link's far end."),
    OPTION("what-if", "KEY=VALUE[,...]", read_repeated, what_if,
           "Predict the gain from a change: data=DIR, disk=RATE, commit=TIME, net=RATE, "
           "round-trip=TIME or cpus=N. May be repeated.",
           .repeats = true),
    OPTION_TOKEN_FILE,
    {0},
};

static bool watches(const struct explain_options *options)
{
    return options->watch.pid || options->watch.cgroup || options->watch.command_words;
}

// In bytes a second, or NAN.
static double typed_rate(const struct explain_options *options)
{
    const struct rate *rate = options->app_rates.items;
    if (options->app_rates.count == 0)
        return NAN;
    if (rate->unit != RATE_OPERATIONS)
        return rate->value;
    return options->object_bytes ? rate->value * (double)options->object_bytes : NAN;
}

static int check_run_options(const struct explain_options *options, struct error *error)
{
    const struct rate_list *rates = &options->app_rates;
    if (rates->count > 1 || (rates->count && rates->items[0].unit == RATE_SHARE))
        return REFUSE(
            error,
            "--app-rate takes one rate, such as 6MB/s or 2000/s. Put several runs in a CSV file.");
    if (options->app_cpu_share > 1)
        return REFUSE(error,
                      "--app-cpu is a share of the CPU that the application could use, so at most "
                      "100%%. For 350%% in top on 4 cores, give 87.5%%.");
    if (watches(options) && (options->app_seconds > 0 || options->app_cpu_share > 0))
        return REFUSE(
            error, "watching measures the time and the CPU. Leave out --app-time and --app-cpu.");
    if (!watches(options) && !rates->count && !options->app_bytes != !(options->app_seconds > 0))
        return REFUSE(error,
                      "a rate needs both --app-bytes and --app-time. Give both, or --app-rate.");
    const double derived = (double)options->app_bytes / options->app_seconds;
    if (options->app_bytes && options->app_seconds > 0 &&
        fabs(typed_rate(options) / derived - 1) > ROUNDING_SHARE)
        return REFUSE(error,
                      "--app-rate is %s, but --app-bytes over --app-time is %s. Leave one out.",
                      format_byte_rate(typed_rate(options)).text, format_byte_rate(derived).text);
    return 0;
}

static int check_options(const struct explain_options *options, struct error *error)
{
    if (options->peer && !options->measure)
        return REFUSE(error, "--peer is where --measure measures the network. Add --measure.");
    if (options->watch.seconds > 0 && !watches(options))
        return REFUSE(error, "--time is how long to watch --pid or a command. For the time that a "
                             "run took, give --app-time.");
    return check_run_options(options, error) < 0 ? -1 : watch_job_check(&options->watch, error);
}

static size_t count_runs(const struct result *result)
{
    size_t count = 0;
    FOR_EACH (measurement, result->measurements)
        count += explain_is_run(measurement);
    return count;
}

static void set_rate(const struct explain_options *options, struct measurement *run)
{
    if (options->name)
        text_set(&run->name, "%s", options->name);
    if (options->app_seconds > 0)
        run->seconds = options->app_seconds;
    if (options->app_rates.count && options->app_rates.items[0].unit == RATE_OPERATIONS)
        run->ops_per_second = options->app_rates.items[0].value;
    if (options->app_bytes) {
        run->bytes = (double)options->app_bytes;
        run->bytes_per_second =
            known(run->seconds) ? run->bytes / run->seconds : typed_rate(options);
    } else if (known(typed_rate(options))) {
        run->bytes_per_second = typed_rate(options);
        run->bytes = run->bytes_per_second * run->seconds;
    } else {
        return;
    }
    if (run->stage)
        text_set(&run->stage, "as given");
    run->cpu.ns_per_byte = run->cpu.seconds * 1e9 / run->bytes;
}

static void set_load(const struct explain_options *options, struct measurement *run)
{
    run->cpu_share = options->app_cpu_share > 0 ? options->app_cpu_share : run->cpu_share;
    run->object_bytes = options->object_bytes ? options->object_bytes : run->object_bytes;
    run->clients = options->clients ? options->clients : run->clients;
    if (options->app_latency_seconds > 0)
        run->latency_ns.mean = options->app_latency_seconds * 1e9;
}

static void set_deployment(const struct explain_options *options, struct measurement *run)
{
    run->nodes = options->nodes ? options->nodes : run->nodes;
    run->replicas = options->replicas ? options->replicas : run->replicas;
    run->direction = options->reads ? DIRECTION_READ : run->direction;
    if (!options->data)
        return;
    if (!run->name)
        run->name = text_copy(run->target);
    text_set(&run->target, "%s", options->data);
}

// Figures of a load describe the run that was typed or watched, if there is one, and else all.
static void apply_typed_figures(const struct explain_options *options, struct measurement *own,
                                struct result *result)
{
    const bool typed = options->app_rates.count || options->app_bytes ||
                       (options->app_cpu_share > 0 && count_runs(result) == 0);
    if (!own && typed) {
        own = explain_add_figure(result, RESOURCE_APP, "run");
        own->name = text_copy("application");
    }
    if (own)
        set_rate(options, own);
    FOR_EACH (run, result->measurements) {
        if (!explain_is_run(run))
            continue;
        if (!own || run == own)
            set_load(options, run);
        set_deployment(options, run);
    }
    if (options->disk.value > 0)
        explain_add_ceiling(result, RESOURCE_DISK, false, options->disk);
    if (options->net.value > 0)
        explain_add_ceiling(result, RESOURCE_NET, false, options->net);
    if (options->net_per_node.value > 0)
        explain_add_ceiling(result, RESOURCE_NET, true, options->net_per_node);
}

static int gather(const struct invocation *invocation, const struct explain_job *job,
                  struct result *gathered, struct error *error)
{
    const struct explain_options *options = invocation->options;
    const struct words *files = &invocation->operands;
    if (inputs_check(files, error) < 0 ||
        load_all(gathered, files->items, files->count, &options->load, error) < 0 ||
        explain_job_check(job, error) < 0)
        return -1;
    explain_prepare_input(gathered);
    struct measurement *own = NULL;
    if (watches(options)) {
        struct result *watched = result_new("watch");
        const struct recording *recording = watch_job_run(&options->watch, watched, error);
        result_absorb(gathered, watched);
        if (!recording)
            return -1;
        own = result_measurement(gathered, recording->measurement);
    }
    apply_typed_figures(options, own, gathered);
    if (count_runs(gathered) == 0)
        return REFUSE(error,
                      "there is no application run to explain%s. Give --app-rate, a file of "
                      "runs, --pid PID or -- COMMAND.",
                      files->count ? ": the files hold no finished one" : "");
    return 0;
}

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    struct explain_options *options = invocation->options;
    options->watch.command = invocation->program.items;
    options->watch.command_words = invocation->program.count;
    options->watch.divert_output = invocation->output.json;
    if (watches(options) && !options->watch.command_words && options->watch.seconds == 0) {
        options->watch.seconds = DEFAULT_PID_SECONDS;
        options->watch.most_seconds = LONGEST_PID_SECONDS;
    }
    struct token token = {0};
    if (check_options(options, error) < 0 ||
        (options->peer && token_load(options->token_file, &token, error) < 0))
        return -1;
    struct what_if_list changes = {0};
    int status = 0;
    for (size_t i = 0; i < options->what_if.count && status == 0; i++)
        status = what_if_parse(options->what_if.items[i], &changes, error);
    const struct explain_job job = {options->measure, watches(options), options->data,
                                    options->peer,    &token,           &changes};

    // Apart from the result until all is read, so that a refusal shows no half of an answer.
    struct result *gathered = result_new("explain");
    if (status < 0 || gather(invocation, &job, gathered, error) < 0) {
        result_free(gathered);
        status = -1;
    } else {
        result_absorb(result, gathered);
        status = explain_job_run(&job, result, error);
    }
    what_if_list_free(&changes);
    return status;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "[FILE...]",
    .summary = "Set an application against the ceilings, and name what limits it.",
    .description =
        "Takes ceilings and application runs from any mix of results, files that import reads, "
        "flags, --pid and -- COMMAND. For each run it shows the rate against each ceiling, the "
        "cause with its evidence, what changes would gain, and what to try next. When the evidence "
        "does not decide, the cause is unknown, with what would decide it.",
    .examples = (const char *const[]){"ioceil explain --disk 119MB/s --net 28MB/s --app-rate 6MB/s",
                                      "ioceil explain survey.json runs.csv",
                                      "ioceil explain --measure -- ./load.sh",
                                      "ioceil explain --pid 812 --what-if data=/mnt -- ./load.sh",
                                      "ioceil explain --pid 812 --measure --peer vm-4", NULL},
    .options = option_specs,
    .options_size = sizeof(struct explain_options),
    .runs_program = true,
    .run = run,
};
