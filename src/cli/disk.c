#include "base/text.h"
#include "cli/command.h"
#include "cli/measuring.h"
#include "jobs/disk/job.h"
#include "jobs/hosts/job.h"

#include <string.h>

#define OPTIONS_OF struct disk_job
static const struct option_spec options[] = {
    OPTION_TEST(disk_test_names,
                "seq-write, seq-read, rand-read, rand-write, commit (the default five), "
                "rand-mixed, latency, files."),
    OPTION_TIME("One window of this length for each test, with no search for caches or bursts "
                "(default: several rounds, behind them)."),
    SWITCH("sustained", sustained,
           "Go on until the rate steps down and holds, or for --time (default: 1h). The default "
           "test is then seq-write."),
    OPTION("block", "S,...", read_sizes, blocks,
           "The size of one operation (default: 4k, or searched if sequential).", .most = GIB),
    OPTION("depth", "N,...", read_counts, depths,
           "Operations in flight for each worker (default: searched). latency, commit and files "
           "keep one.",
           .most = DISK_MAX_DEPTH),
    OPTION_WORKERS,
    OPTION("size", "S,...", read_sizes, sizes,
           "The span of the file; a scratch file is filled to exactly this size. Appends may span "
           "less.",
           .least = 4096),
    OPTION("reads", "PERCENT", read_percent, read_share,
           "The share of rand-mixed that is reads (default: 70%)."),
    OPTION_RATE,
    OPTION("commit", "SHAPE,...", read_choices, commits,
           "append (+ fsync; the default) or overwrite (+ fdatasync).",
           .choices = commit_shape_names),
    SWITCH("buffered", buffered, "Go through the page cache, with the syncs inside the clock."),
    OPTION_PER_CORE("Also measure each core alone, then 1, 2, 4... together."),
    OPTION_CPUS,
    OPTION_ENGINE,
    SWITCH("poll", polled, "Poll for completions; needs a device with polled queues."),
    SWITCH("sqpoll", sqpoll, "Let a kernel thread on another core submit."),
    SWITCH("no-op", no_op, "Move no data, to show ioceil's own ceiling; needs no target."),
    OPTION("destroy-data", "DEVICE", read_text, destroy,
           "Allow writing to this block device. All its data is lost."),
    OPTION_DRY_RUN,
    {0},
};

static int run(const struct invocation *invocation, struct result *result, struct error *error)
{
    static const char *const no_target[] = {NULL};
    const struct disk_job *job = invocation->options;
    const struct words *targets = &invocation->operands;
    if (targets->count > 0) {
        const int status = disk_job_run(job, targets->items, targets->count, result, error);
        if (status < 0 && text_equal(strrchr(targets->items[0], '.'), ".fio"))
            error_prefix(error, "to run a job file, use `ioceil fio`; here");
        return status;
    }
    if (job->no_op)
        return disk_job_run(job, no_target, 1, result, error);
    return REFUSE(error,
                  "disk needs a target. Name a directory, a file or a device: ioceil disk /mnt");
}

static int choose_rounds(const struct invocation *invocation, struct hosts_job *job,
                         struct error *error)
{
    (void)error;
    const struct disk_job *given = invocation->options;
    job->seconds = given->request.seconds;
    job->disks = true;
    return 0;
}

const struct command disk_command = {
    .name = "disk",
    .operands = "TARGET...",
    .summary = "One disk question in depth.",
    .description =
        "Finds a ceiling, checks it against the kernel's counters, and says what set it. A "
        "directory gets a nameless scratch file. An existing file or block device is opened "
        "read-only and gets read tests. What you leave out is searched, and a list gives one "
        "measurement for each value.",
    .examples =
        (const char *const[]){"ioceil disk /mnt",
                              "ioceil disk /mnt --test rand-read --block 4k,64k --depth 1,32",
                              "ioceil disk /mnt --test rand-read --rate 25%,50%,90%",
                              "ioceil disk /mnt --sustained --time 2h", NULL},
    .options = options,
    .options_size = sizeof(struct disk_job),
    .on_hosts = true,
    .choose_rounds = choose_rounds,
    .run = run,
};
