#include "cli/command.h"
#include "cli/measuring.h"
#include "cli/token_option.h"
#include "jobs/check/job.h"
#include "jobs/check/profile.h"

#define DEFAULT_TOLERANCE "1%"

struct check_options {
    struct request request;
    struct repeated profiles, requirements;
    bool expect_mount;
    const char *peer, *token_file, *tolerance;
};

#define OPTIONS_OF struct check_options
static const struct option_spec check_option_specs[] = {
    OPTION("profile", "NAME", read_repeated, profiles,
           "Apply the requirements in a file, or those of etcd, etcd-heavy, openshift, "
           "openshift-heavy, gitlab, redpanda, cockroachdb, sap-hana-log or sap-hana-data.",
           .repeats = true),
    OPTION("require", "EXPR", read_repeated, requirements,
           "Fail unless this holds, such as 'seq-write >= 100MB/s' or 'commit.p99 <= 10ms'.",
           .repeats = true),
    OPTION("tolerance", "PERCENT", read_text, tolerance,
           "How far a measured figure may miss its threshold (default: " DEFAULT_TOLERANCE ")."),
    SWITCH("expect-mount", expect_mount,
           "Fail, and write nothing, unless each directory is a mount point."),
    OPTION_TIME("The window of each test (default: 1s, or 2s for a requirement). A figure that "
                "is too close to call is measured again for longer."),
    OPTION("peer", "HOST", read_text, peer,
           "Where `ioceil serve` runs, for requirements on stream, rr and udp."),
    OPTION_TOKEN_FILE,
    OPTION_CPUS,
    OPTION_WORKERS,
    OPTION_ENGINE,
    OPTION_DRY_RUN,
    {0},
};

static int read_requirements(const struct check_options *options, struct check_job *job,
                             struct error *error)
{
    const char *tolerance = options->tolerance ? options->tolerance : DEFAULT_TOLERANCE;
    if (parse_percent(tolerance, &job->tolerance, error) < 0) {
        error_prefix(error, "--tolerance");
        return -1;
    }
    if (job->tolerance >= 1)
        return REFUSE(error, "--tolerance %s would let any rate pass. Use less than 100%%.",
                      tolerance);
    for (size_t i = 0; i < options->profiles.count; i++)
        if (profile_load(options->profiles.items[i], &job->profiles, &job->requirements, error) < 0)
            return -1;
    for (size_t i = 0; i < options->requirements.count; i++)
        if (requirement_parse(options->requirements.items[i], &job->requirements, error) < 0)
            return -1;
    return 0;
}

static int run_check(const struct invocation *invocation, struct result *result,
                     struct error *error)
{
    const struct check_options *options = invocation->options;
    if (invocation->operands.count == 0)
        return REFUSE(error,
                      "check needs a directory. Name one on each mount: ioceil check /data.");
    struct token token = {0};
    if (options->peer && token_load(options->token_file, &token, error) < 0)
        return -1;
    struct check_job job = {.request = options->request,
                            .directories = invocation->operands.items,
                            .directory_count = invocation->operands.count,
                            .expect_mount = options->expect_mount,
                            .peer = options->peer,
                            .token = &token};
    const int status =
        read_requirements(options, &job, error) < 0 ? -1 : check_job_run(&job, result, error);
    schema_free_list(&requirement_schema, &job.requirements);
    schema_free_list(&profile_schema, &job.profiles);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "DIR...",
    .summary = "Is this mount sound, and fast enough?",
    .description = "Finds out what each directory's mount is, tries direct I/O, syncs, renames and "
                   "locks on it, reads back what it wrote, and measures it against any "
                   "requirements. Exits with 0 if all pass, 1 if one fails, and 3 if it cannot "
                   "finish or decide. It needs no root and leaves nothing behind.",
    .examples = (const char *const[]){"ioceil check /data --expect-mount",
                                      "ioceil check /var/lib/etcd --profile etcd",
                                      "ioceil check /a /b --require 'seq-write >= 100MB/s'", NULL},
    .options = check_option_specs,
    .options_size = sizeof(struct check_options),
    .on_hosts = true,
    .run = run_check,
};
