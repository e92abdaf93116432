#include "base/text.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/measuring.h"
#include "jobs/fio/job.h"
#include "jobs/hosts/job.h"
#include "topo/describe.h"

struct fio_command_options {
    struct request request;
    struct repeated destroy;
};

#define OPTIONS_OF struct fio_command_options
static const struct option_spec options[] = {
    OPTION("destroy-data", "DEVICE", read_repeated, destroy,
           "Allow a job to write to this block device. All its data is lost. May be repeated.",
           .repeats = true),
    OPTION_DRY_RUN,
    {0},
};

// A result must not be saved over a file that a job includes or works on.
static int read_jobs(const struct invocation *invocation, struct fio_jobs *jobs,
                     struct error *error)
{
    if (fio_jobs_read(jobs, invocation->operands.items, invocation->operands.count, error) < 0)
        return -1;
    struct text_list files = {0};
    FOR_EACH (source, jobs->sources)
        text_list_add(&files, source);
    FOR_EACH (job, *jobs)
        if (job.filename)
            LIST_PUSH(files, fio_file_name(&job));
    const struct words paths = {(const char *const *)files.items, files.count};
    const int status = inputs_check_all_spared(&paths, &invocation->output, error);
    text_list_free(&files);
    return status;
}

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    const struct fio_command_options *given = invocation->options;
    const struct fio_consent consent = {given->destroy.items, given->destroy.count};
    struct step_list steps = {result, given->request.dry_run};
    struct fio_jobs jobs = {0};
    int status = read_jobs(invocation, &jobs, error);
    if (status == 0) {
        describe_machine(result);
        status = fio_job_add(&steps, &jobs, &consent, error);
    }
    status = steps_finish(&steps, status, error);
    fio_jobs_free(&jobs);
    return status;
}

// Job files and variables are read here, and the hosts get the jobs as one file.
static int choose_rounds(const struct invocation *invocation, struct hosts_job *job,
                         struct error *error)
{
    struct fio_jobs jobs = {0};
    if (read_jobs(invocation, &jobs, error) == 0)
        job->job_file = fio_jobs_as_text(&jobs, error);
    fio_jobs_free(&jobs);
    job->disks = true;
    return job->job_file ? 0 : -1;
}

const struct command fio_command = {
    .name = "fio",
    .operands = "JOBFILE... | --name=NAME FIO-OPTION...",
    .summary = "Run a job that was written for fio, safely and with proof.",
    .description =
        "Takes fio's job files and options as they are, and adds each figure's error bar, its "
        "limit and a check against the kernel's counters. A job that would write to a file gets a "
        "nameless scratch file beside it. An option that would change the load and is not "
        "supported is refused by name.",
    .examples = (const char *const[]){"ioceil fio --name=etcd --rw=write --ioengine=sync "
                                      "--fdatasync=1 --size=22m --bs=2300 --directory=/var/lib",
                                      "ioceil fio --runtime=30 --directory=/mnt job.fio", NULL},
    .options = options,
    .options_size = sizeof(struct fio_command_options),
    .takes_other_options = true,
    .on_hosts = true,
    .choose_rounds = choose_rounds,
    .run = run,
};
